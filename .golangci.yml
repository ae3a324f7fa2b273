version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  settings:
    depguard:
      rules:
        # The core knows no transport and no provider, so a simulation runs the code that a fleet does.
        core:
          files:
            - "**/pkg/{llm,tool,events,loop,harness,index,skills,telemetry}/**"
            - "**/pkg/session/*.go"
            - "**/pkg/session/{jsonl,memory,sqlite,storetest}/**"
            - "**/internal/{codec,deferral,disk,effect,lines,markdown,observe,past,pi,shard,summary,tokens}/**"
            - "!$test"
          deny:
            - pkg: github.com/nats-io
              desc: the core imports no NATS
            - pkg: github.com/synadia-io
              desc: the core imports no NATS
            - pkg: github.com/pinion/pinion/internal/wire
              desc: the core imports no NATS
            - pkg: github.com/anthropics
              desc: the core imports no provider SDK
            - pkg: google.golang.org/genai
              desc: the core imports no provider SDK
            - pkg: github.com/openai
              desc: the core imports no provider SDK
            - pkg: github.com/pinion/pinion/pkg/provider
              desc: the core imports no provider SDK
        # The library reports through pkg/telemetry, so that its users choose their own vendor.
        vendors:
          files:
            - "!**/internal/monitor/**"
          deny:
            - pkg: go.opentelemetry.io
              desc: only internal/monitor knows OpenTelemetry
            - pkg: github.com/prometheus
              desc: only internal/monitor knows Prometheus
        # SQLite is large, so a program links it only if it asks for that store or for the index.
        sqlite:
          files:
            - "!**/pkg/{index,session/sqlite}/**"
            - "!**/internal/{acp,action,api,chat,cli,ledger}/**"
            - "!**/examples/**"
            - "!$test"
          deny:
            - pkg: modernc.org
              desc: only the SQLite store and the index import SQLite
            - pkg: github.com/pinion/pinion/pkg/session/sqlite
              desc: it would link SQLite into every user of this package
            - pkg: github.com/pinion/pinion/internal/ledger
              desc: it would link SQLite into every user of this package
            - pkg: github.com/pinion/pinion/pkg/index
              desc: it would link SQLite into every user of this package
    nolintlint:
      allow-unused: false
      require-explanation: true
      require-specific: true
    staticcheck:
      checks:
        - all
        # These are off by default.
        - -ST1000
        - -ST1003
        - -ST1016
        - -ST1020
        - -ST1021
        - -ST1022
        # These five analyse every function of every dependency, which takes longer than all other checks together.
        - -S1011
        - -SA4017
        - -SA4018
        - -SA4023
        - -SA5012

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
