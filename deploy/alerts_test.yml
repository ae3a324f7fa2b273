# Run with: promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a wait that one orchestrator of two sees
    interval: 1m
    input_series:
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="no_worker"}', values: 0+60x10}
      - {series: 'pinion_oldest_wait_seconds{instance="b",kind="no_worker"}', values: 0x10}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="approval"}', values: 0+60x10}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="run_limit"}', values: 1200x10}
    alert_rule_test:
      - {alertname: PinionNoWorker, eval_time: 2m, exp_alerts: []}
      - alertname: PinionNoWorker
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, kind: no_worker}
            exp_annotations:
              summary: "A run has waited 5m 0s for a pool without a worker."
              runbook: docs/on-call.md#pinionnoworker
      - {alertname: PinionApprovalForgotten, eval_time: 10m, exp_alerts: []}
      - alertname: PinionLimitHoldsRuns
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: ticket, kind: run_limit}
            exp_annotations:
              summary: "A run has waited 20m 0s under a run_limit."
              runbook: docs/on-call.md#pinionlimitholdsruns

  - name: JetStream falls silent, and then the orchestrator
    interval: 1m
    input_series:
      - {series: 'pinion_sessions_owned{instance="a"}', values: 3x10 stale}
      - {series: 'pinion_sessions_set_aside{instance="a"}', values: 1x2 stale}
    alert_rule_test:
      - alertname: PinionSessionsSetAside
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Sessions with a damaged log: 1."
              runbook: docs/on-call.md#pinionsessionssetaside
      - {alertname: PinionJetStreamSilent, eval_time: 2m, exp_alerts: []}
      - alertname: PinionJetStreamSilent
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations:
              summary: "JetStream does not answer a."
              runbook: docs/on-call.md#pinionjetstreamsilent
      - {alertname: PinionNoOrchestrator, eval_time: 10m, exp_alerts: []}
      - alertname: PinionNoOrchestrator
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "No orchestrator is being scraped, so no run goes on and no wait is measured."
              runbook: docs/on-call.md#pinionnoorchestrator

  - name: one provider of two fails
    interval: 1m
    input_series:
      - {series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai",error_type="auth"}', values: 0+9x20}
      - {series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai"}', values: 0+1x20}
      - {series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="groq"}', values: 0+99x20}
    alert_rule_test:
      - alertname: PinionRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, gen_ai_provider_name: openai}
            exp_annotations:
              summary: "Most requests to openai fail."
              runbook: docs/on-call.md#pinionrequestsfailing

  - name: a config is refused
    interval: 1m
    input_series:
      - {series: 'pinion_config_refused{instance="a",file="c.yaml",line="7"}', values: 1x5}
      - {series: 'pinion_config_refused{instance="b"}', values: 0x5}
    alert_rule_test:
      - alertname: PinionConfigRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a, file: c.yaml, line: "7"}
            exp_annotations:
              summary: "a has refused c.yaml, at line 7."
              runbook: docs/on-call.md#pinionconfigrefused

  - name: the other rules, each just past its threshold
    interval: 1m
    input_series:
      - {series: 'pinion_sessions_owned{instance="a"}', values: 0x70}
      - {series: 'pinion_sessions_set_aside{instance="a"}', values: 0x70}
      - {series: 'pinion_nats_connected{instance="b"}', values: 0x70}
      - {series: 'pinion_config_restart_settings{instance="a"}', values: 1x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="store_full"}', values: 1x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="no_orchestrator"}', values: 61x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="no_gateway"}', values: 61x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="queued"}', values: 301x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="rate_limit"}', values: 901x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="retry"}', values: 1801x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="deferred"}', values: 21601x70}
      - {series: 'pinion_oldest_wait_seconds{instance="a",kind="approval"}', values: 86401x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="PinionNATSUnreachable"}', value: 1}
          - {labels: '{alertname="PinionStoreFull"}', value: 1}
          - {labels: '{alertname="PinionSessionsUnowned"}', value: 1}
          - {labels: '{alertname="PinionNoGateway"}', value: 1}
          - {labels: '{alertname="PinionCallsQueued"}', value: 1}
          - {labels: '{alertname="PinionLimitHoldsRuns"}', value: 1}
          - {labels: '{alertname="PinionProviderSlow"}', value: 2}
          - {labels: '{alertname="PinionApprovalForgotten"}', value: 1}
          - {labels: '{alertname="PinionRestartNeeded"}', value: 1}
