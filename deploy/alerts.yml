# Prometheus rules for one deployment. The thresholds are a start; fit them to yours.
groups:
  - name: pinion
    rules:
      - alert: PinionNoOrchestrator
        expr: absent(pinion_sessions_owned)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No orchestrator is being scraped, so no run goes on and no wait is measured."
          runbook: docs/on-call.md#pinionnoorchestrator

      - alert: PinionNATSUnreachable
        expr: pinion_nats_connected == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has no connection to NATS."
          runbook: docs/on-call.md#pinionnatsunreachable

      - alert: PinionJetStreamSilent
        expr: pinion_sessions_owned unless on (instance) pinion_sessions_set_aside
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "JetStream does not answer {{ $labels.instance }}."
          runbook: docs/on-call.md#pinionjetstreamsilent

      - alert: PinionStoreFull
        expr: max by (kind) (pinion_oldest_wait_seconds{kind="store_full"}) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Calls cannot start, because the store is full."
          runbook: docs/on-call.md#pinionstorefull

      - alert: PinionSessionsUnowned
        expr: max by (kind) (pinion_oldest_wait_seconds{kind="no_orchestrator"}) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A session has had no orchestrator for {{ $value | humanizeDuration }}."
          runbook: docs/on-call.md#pinionsessionsunowned

      - alert: PinionNoWorker
        expr: max by (kind) (pinion_oldest_wait_seconds{kind="no_worker"}) > 120
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A run has waited {{ $value | humanizeDuration }} for a pool without a worker."
          runbook: docs/on-call.md#pinionnoworker

      - alert: PinionNoGateway
        expr: max by (kind) (pinion_oldest_wait_seconds{kind="no_gateway"}) > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A request has waited {{ $value | humanizeDuration }} for a gateway."
          runbook: docs/on-call.md#pinionnogateway

      - alert: PinionRequestsFailing
        expr: |
          sum by (gen_ai_provider_name) (rate(gen_ai_client_operation_duration_seconds_count{error_type!=""}[5m]))
            / sum by (gen_ai_provider_name) (rate(gen_ai_client_operation_duration_seconds_count[5m])) > 0.5
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Most requests to {{ $labels.gen_ai_provider_name }} fail."
          runbook: docs/on-call.md#pinionrequestsfailing

      - alert: PinionSessionsSetAside
        expr: max(pinion_sessions_set_aside) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "Sessions with a damaged log: {{ $value }}."
          runbook: docs/on-call.md#pinionsessionssetaside

      - alert: PinionCallsQueued
        expr: max by (kind) (pinion_oldest_wait_seconds{kind="queued"}) > 300
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "A call has waited {{ $value | humanizeDuration }} for a free worker."
          runbook: docs/on-call.md#pinioncallsqueued

      - alert: PinionLimitHoldsRuns
        expr: max by (kind) (pinion_oldest_wait_seconds{kind=~"rate_limit|run_limit"}) > 900
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A run has waited {{ $value | humanizeDuration }} under a {{ $labels.kind }}."
          runbook: docs/on-call.md#pinionlimitholdsruns

      - alert: PinionProviderSlow
        expr: max by (kind) (pinion_oldest_wait_seconds{kind="retry"}) > 1800 or max by (kind) (pinion_oldest_wait_seconds{kind="deferred"}) > 21600
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A run has waited {{ $value | humanizeDuration }} for its provider ({{ $labels.kind }})."
          runbook: docs/on-call.md#pinionproviderslow

      - alert: PinionApprovalForgotten
        expr: max by (kind) (pinion_oldest_wait_seconds{kind="approval"}) > 86400
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A call has waited {{ $value | humanizeDuration }} for approval."
          runbook: docs/on-call.md#pinionapprovalforgotten

      - alert: PinionConfigRefused
        expr: pinion_config_refused == 1
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} has refused {{ $labels.file }}, at line {{ $labels.line }}."
          runbook: docs/on-call.md#pinionconfigrefused

      - alert: PinionRestartNeeded
        expr: pinion_config_restart_settings > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} has changed settings that need a restart."
          runbook: docs/on-call.md#pinionrestartneeded
