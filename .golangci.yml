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
            - "**/pkg/{llm,tool,events,loop,harness,skills}/**"
            - "**/pkg/session/*.go"
            - "**/pkg/session/memory/**"
            - "**/internal/{codec,deferral,effect}/**"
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
    nolintlint:
      allow-unused: false
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
