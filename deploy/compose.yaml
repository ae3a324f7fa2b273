# One NATS server and two of each service. docs/deploy.md says which variables to set.
name: pinion

x-service: &service
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-monitored: &monitored
  PINION_METRICS_LISTEN: ":9464"
  PINION_LOG_FORMAT: json
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-ready: &ready
  test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9464/readyz"]
  interval: 10s

services:
  nats:
    <<: *service
    command: [nats-server, -c, /etc/pinion/nats.conf, -a, 0.0.0.0, -sd, /data]
    environment:
      PINION_ORCHESTRATOR_PASSWORD: ${PINION_ORCHESTRATOR_PASSWORD:?}
      PINION_GATEWAY_PASSWORD: ${PINION_GATEWAY_PASSWORD:?}
      PINION_WORKER_PASSWORD: ${PINION_WORKER_PASSWORD:?}
      PINION_CLIENT_PASSWORD: ${PINION_CLIENT_PASSWORD:?}
    ports: ["127.0.0.1:4222:4222"]
    networks: [default, workers]
    volumes: ["store:/data"]

  orchestrator:
    <<: *service
    command: [orchestrator, --nats, "nats://nats:4222", --nats-user, orchestrator]
    healthcheck: *ready
    environment:
      <<: *monitored
      PINION_NATS_PASSWORD: ${PINION_ORCHESTRATOR_PASSWORD:?}
    deploy: {replicas: 2}

  gateway:
    <<: *service
    command: [llmgateway, --nats, "nats://nats:4222", --nats-user, gateway, --drain, 10m]
    healthcheck: *ready
    environment:
      <<: *monitored
      PINION_NATS_PASSWORD: ${PINION_GATEWAY_PASSWORD:?}
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      GEMINI_API_KEY:
      GOOGLE_GEMINI_BASE_URL:
    # Longer than the drain, so that the service has the last word.
    stop_grace_period: 11m
    deploy: {replicas: 2}

  worker:
    <<: *service
    command: [toolworker, --nats, "nats://nats:4222", --nats-user, worker, --drain, 10m, --workspaces, /workspaces, --data, /data]
    healthcheck: *ready
    environment:
      <<: *monitored
      PINION_NATS_PASSWORD: ${PINION_WORKER_PASSWORD:?}
    networks: [workers]
    # This is only a cache. Sharing it spares a restore when a session moves.
    volumes: ["workspaces:/workspaces"]
    stop_grace_period: 11m
    deploy: {replicas: 2}

networks:
  # It has no way out, so workers reach only NATS and each other. Prometheus and a collector have to join it.
  workers: {internal: true}

volumes:
  store:
  workspaces:
