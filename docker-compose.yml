# The whole system on simulated traffic: `docker compose up`, then http://127.0.0.1:3000.
# See docs/deployment.md.

x-touchline: &touchline
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &settings
    TOUCHLINE_KAFKA: kafka:19092
    TOUCHLINE_REDIS: redis://redis:6379
    TOUCHLINE_FEATURES: device,segment
    TOUCHLINE_SUMMARY_INTERVAL: 5s

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      retries: 5
      start_period: 1m

  redis:
    image: redis:7.4.6-alpine
    restart: unless-stopped
    user: redis
    command: redis-server --appendonly yes --save "" --maxmemory 1gb --maxmemory-policy noeviction
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 1m

  # The next three start in turn, so that DARNN credits even the first conversion.
  traffic:
    <<: *touchline
    command: [python, /app/deploy/traffic.py]
    volumes: ["traffic:/data"]
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck: # once the history is sent
      test: [CMD, test, -s, traffic.progress]
      interval: 5s
      start_period: 5m

  retrainer:
    <<: *touchline
    command: [touchline, retrain, --every, 15m]
    depends_on:
      redis: { condition: service_healthy }
      traffic: { condition: service_healthy }
    healthcheck: # once there is a model
      test: [CMD-SHELL, "touchline model list | grep -q active"]
      interval: 15s
      start_period: 20m

  worker:
    <<: *touchline
    command: [touchline, run]
    deploy: { replicas: 2 }
    stop_grace_period: 30s
    depends_on:
      retrainer: { condition: service_healthy }
    healthcheck: &ready
      test:
        - CMD
        - python
        - -c
        - "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/readyz', timeout=5)"
      interval: 10s
      start_period: 2m

  # These two start only with `docker compose --profile postgres up`.
  postgres:
    image: postgres:18.0-alpine3.22
    profiles: [postgres]
    restart: unless-stopped
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    environment:
      POSTGRES_USER: touchline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}  # there is no default: it will not start without
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, touchline]
      interval: 5s
      start_period: 1m

  sink:
    <<: *touchline
    profiles: [postgres]
    command: [touchline, sink]
    environment:
      <<: *settings
      TOUCHLINE_POSTGRES: postgresql://touchline@postgres/touchline
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
    depends_on:
      postgres: { condition: service_healthy }
      worker: { condition: service_healthy }
    healthcheck: *ready

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 1m

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    environment:
      # Anyone who reaches the port may look. There is no account, and so no password to guess.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/marketing.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 2m

volumes:
  kafka:
  redis:
  traffic:
  postgres:
  prometheus:
