# Ray's head, two workers, PostgreSQL and MLflow:
#   docker compose -f infra/compose.yaml up --build --wait
# Secrets are generated into a volume on first use. Ports are published on 127.0.0.1 only.
name: spgrow

x-image: &image
  image: spgrow:local
  pull_policy: never
  init: true

x-ray: &ray
  <<: *image
  shm_size: 2gb
  restart: unless-stopped
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN_PATH: /secrets/ray-token
    MLFLOW_TRACKING_URI: http://mlflow:5000
    MLFLOW_TRACKING_USERNAME: admin

services:
  secrets:
    <<: *image
    build:
      context: ..
      dockerfile: infra/Dockerfile
    network_mode: none
    volumes: ["secrets:/secrets"]
    command:
      - sh
      - -ec
      - |
        cd /secrets
        umask 077
        for file in ray-token postgres-password mlflow-password mlflow-key; do
          test -s $$file || python -c 'import secrets; print(secrets.token_hex(32))' >$$file
        done

  postgres:
    image: postgres:17
    restart: unless-stopped
    depends_on:
      secrets: { condition: service_completed_successfully }
    networks: [database]
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes: ["secrets:/secrets:ro", "postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 2s
      retries: 60

  mlflow:
    <<: *image
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    networks: [default, database]
    ports: ["127.0.0.1:5000:5000"]
    environment:
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000
      MLFLOW_AUTH_CONFIG_PATH: /opt/spgrow/infra/mlflow-login.ini
      PGHOST: postgres
      PGUSER: mlflow
      PGDATABASE: mlflow
    volumes: ["secrets:/secrets:ro", "artifacts:/data"]
    command:
      - sh
      - -c
      - >-
        PGPASSWORD=$$(cat /secrets/postgres-password)
        MLFLOW_AUTH_ADMIN_PASSWORD=$$(cat /secrets/mlflow-password)
        MLFLOW_FLASK_SERVER_SECRET_KEY=$$(cat /secrets/mlflow-key)
        exec mlflow server --host=0.0.0.0 --port=5000 --workers=2 --app-name=basic-auth
        --backend-store-uri=postgresql+psycopg2:///
        --artifacts-destination=/data/artifacts
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:5000/health"]
      interval: 5s
      retries: 60

  head:
    <<: *ray
    depends_on:
      secrets: { condition: service_completed_successfully }
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["secrets:/secrets:ro", "runs:/data"]
    command:
      - sh
      - -c
      - >-
        MLFLOW_TRACKING_PASSWORD=$$(cat /secrets/mlflow-password)
        exec ray start --block --head --num-cpus=0 --node-ip-address=$$(hostname -i)
        --port=6379 --dashboard-host=0.0.0.0
    healthcheck:
      test: [CMD, ray, health-check, "--address=head:6379"]
      interval: 10s
      retries: 30

  worker:
    <<: *ray
    depends_on:
      head: { condition: service_healthy }
    deploy:
      replicas: 2
    volumes: ["secrets:/secrets:ro"]
    command:
      - sh
      - -c
      - >-
        exec ray start --block --address=head:6379 --node-ip-address=$$(hostname -i)
        --num-cpus=${WORKER_CPUS:-2}

networks:
  database:
    internal: true

volumes:
  secrets:
  postgres:
  artifacts:
  runs:
