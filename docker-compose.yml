# Airflow with the example DAGs, the agent and Marquez:
#
#   docker compose up --build
#
# Marquez's page is then at http://localhost:3000, Airflow's at :8080 and the
# agent's at :8795 (any user name, with the password example-page-token).
# Every password here is an example's, so ports are published
# on loopback only. The files in e2e/stack serve the end-to-end tests too.
name: ol-agent

x-airflow: &airflow
  image: apache/airflow:3.4.1
  env_file: e2e/stack/airflow.env
  environment:
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://postgres:pg-admin-s3cret@postgres/airflow
    AIRFLOW__OPENLINEAGE__DISABLED: "true"
    AIRFLOW_CONN_POSTGRES_DEFAULT: postgres://postgres:pg-admin-s3cret@postgres:5432/shop
  volumes:
    - ./examples/dags:/opt/airflow/dags:ro
    - airflow-logs:/opt/airflow/logs

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_PASSWORD: pg-admin-s3cret
    volumes:
      - ./e2e/stack/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
      - ./e2e/stack:/stack:ro
      - postgres-data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which opens only once the databases are made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      retries: 60

  airflow-migrate:
    <<: *airflow
    command: [db, migrate]
    depends_on:
      postgres: { condition: service_healthy }

  airflow:
    <<: *airflow
    command: [standalone]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      # An agent's first start begins with the runs that are open then.
      agent: { condition: service_started }

  agent:
    build: .
    env_file: e2e/stack/airflow.env
    environment:
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql://ol_agent:pg-reader-s3cret@postgres/airflow
      AIRFLOW__LOGGING__BASE_LOG_FOLDER: /opt/airflow/logs
      AIRFLOW__OPENLINEAGE__TRANSPORT: '{"type": "http", "url": "http://marquez:5000"}'
      AIRFLOW_CONN_POSTGRES_DEFAULT: postgres://postgres:5432/shop
      AIRFLOW__OL_AGENT__LISTEN: 0.0.0.0:8795
      AIRFLOW__OL_AGENT__PAGE_TOKEN: example-page-token
    ports: ["127.0.0.1:8795:8795"]
    volumes:
      - airflow-logs:/opt/airflow/logs:ro
      - agent-state:/var/lib/ol-agent
    depends_on:
      airflow-migrate: { condition: service_completed_successfully }

  marquez:
    image: marquezproject/marquez:0.50.0
    platform: linux/amd64
    environment:
      MARQUEZ_CONFIG: /stack/marquez.yml
      MARQUEZ_HOST: 0.0.0.0
      MARQUEZ_DB_URL: jdbc:postgresql://postgres/marquez
      MARQUEZ_DB_PASSWORD: pg-admin-s3cret
    volumes:
      - ./e2e/stack:/stack:ro
    depends_on:
      postgres: { condition: service_healthy }

  marquez-web:
    image: marquezproject/marquez-web:0.50.0
    platform: linux/amd64
    environment:
      MARQUEZ_HOST: marquez
      MARQUEZ_PORT: "5000"
      WEB_PORT: "3000"
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [marquez]

volumes:
  agent-state:
  airflow-logs:
  postgres-data:
