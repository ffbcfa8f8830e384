# docker/secrets && docker compose up --build --detach; see docs/how-to/run-the-service.md.
name: tagvec

x-environment: &environment
  TAGVEC_CONFIG: /config/tagvec.toml
  TAGVEC_STORE: s3://tagvec/store
  TAGVEC_BUCKET: tagvec
  TAGVEC_RELEASES_BUCKET: releases # apart from the store, so that readers never see its hashes
  TAGVEC_ADMIN_PASSWORD: ${TAGVEC_ADMIN_PASSWORD:?run docker/secrets first}
  TAGVEC_ALERT_URL: ${TAGVEC_ALERT_URL:-}
  TAGVEC_CONTACT: ${TAGVEC_CONTACT:-}
  TAGVEC_OWNER_KEY: ${TAGVEC_OWNER_KEY:-}
  FLICKR_API_KEY: ${FLICKR_API_KEY:-}
  FLICKR_API_SECRET: ${FLICKR_API_SECRET:-}
  HF_TOKEN: ${HF_TOKEN:-}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run docker/secrets first}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run docker/secrets first}
  AIRFLOW__API__HOST: 0.0.0.0
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW__API__SECRET_KEY:?run docker/secrets first}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW__API_AUTH__JWT_SECRET:?run docker/secrets first}
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW__CORE__FERNET_KEY:?run docker/secrets first}
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__HOSTNAME_CALLABLE: airflow.utils.net.get_host_ip_address
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD}@postgres/airflow
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${POSTGRES_PASSWORD}@postgres/airflow
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD}@redis:6379/0

x-tagvec: &tagvec
  image: tagvec
  pull_policy: never # init builds the image; builds of one name at once can fail
  environment: *environment
  volumes:
    - ${TAGVEC_CONFIG_FOLDER:-./service}:/config:ro
    - logs:/home/tagvec/airflow/logs # workers write task logs here, and the API server reads them
  restart: unless-stopped
  depends_on:
    init: { condition: service_completed_successfully }

x-often: &often { interval: 30s, timeout: 30s, retries: 5, start_period: 60s }

x-worker: &worker
  <<: *tagvec
  depends_on: # a task reports to the API server, and fails if that does not answer yet
    api-server: { condition: service_healthy }
  command: [worker]
  healthcheck: { <<: *often, test: [CMD, docker/start, health, worker] }

services:
  postgres:
    image: postgres:16
    user: postgres
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/secrets first}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck: { <<: *often, test: [CMD, pg_isready, --username, airflow, --host, 127.0.0.1] }

  redis:
    image: redis:7.2-bookworm
    user: redis
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?run docker/secrets first}"]
    environment: { REDISCLI_AUTH: "${REDIS_PASSWORD}" }
    restart: unless-stopped
    healthcheck: { <<: *often, test: [CMD-SHELL, redis-cli ping | grep PONG] }

  s3:
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    # Only the S3 port asks for a key, so the others stay on loopback.
    entrypoint: >-
      weed server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0 -volume.preStopSeconds=0
      -s3 -s3.port.iceberg=0
    command: [-dir=/data, -s3.ip.bind=0.0.0.0]
    environment:
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run docker/secrets first}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run docker/secrets first}
    volumes: ["s3:/data"]
    ports: ["127.0.0.1:8333:8333"]
    restart: unless-stopped
    healthcheck: { <<: *often, test: [CMD, wget, -qO/dev/null, "http://127.0.0.1:8333/healthz"] }

  init:
    <<: *tagvec
    build: { context: ., dockerfile: docker/Dockerfile }
    pull_policy: build
    command: [init]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
      s3: { condition: service_healthy }

  api-server:
    <<: *tagvec
    command: [api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: { <<: *often, test: [CMD, docker/start, health, api-server] }

  scheduler:
    <<: *tagvec
    command: [scheduler]
    healthcheck: { <<: *often, test: [CMD, docker/start, health, scheduler] }

  dag-processor:
    <<: *tagvec
    command: [dag-processor]
    healthcheck: { <<: *often, test: [CMD, docker/start, health, dag-processor] }

  server:
    <<: *tagvec
    command: [server]
    # It gets only what it needs, since it is the one part that applications talk to.
    environment:
      TAGVEC_SERVE: ${TAGVEC_SERVE:-s3://releases}
      TAGVEC_SERVER_TOKEN: ${TAGVEC_SERVER_TOKEN:?run docker/secrets first}
      TAGVEC_STORE: /home/tagvec/store
      HF_TOKEN: ${HF_TOKEN:-}
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}
    volumes: []
    ports: ["127.0.0.1:8000:8000"]
    healthcheck: { <<: *often, test: [CMD, docker/start, health, server] }

  worker:
    <<: *worker
    environment: { <<: *environment, TAGVEC_QUEUES: "${TAGVEC_QUEUES:-default}" }
    deploy: { replicas: 2 }

  # Serves the queue gpu on CPUs. The empty profile is active only while no other is named.
  fallback-worker:
    <<: *worker
    profiles: ["", cpu]
    environment: { <<: *environment, TAGVEC_QUEUES: gpu }

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    environment: { <<: *environment, TAGVEC_QUEUES: gpu, AIRFLOW__CELERY__WORKER_CONCURRENCY: "1" }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

volumes:
  logs:
  postgres:
  s3:
