# Marquez's settings, for the end-to-end tests and docker-compose.yml alike.
server:
  applicationConnectors:
    - type: http
      bindHost: ${MARQUEZ_HOST:-127.0.0.1}
      port: ${MARQUEZ_PORT:-5000}
  adminConnectors:
    - type: http
      bindHost: ${MARQUEZ_HOST:-127.0.0.1}
      port: ${MARQUEZ_ADMIN_PORT:-5001}
  requestLog:
    appenders: []
db:
  driverClass: org.postgresql.Driver
  url: ${MARQUEZ_DB_URL}
  user: postgres
  password: ${MARQUEZ_DB_PASSWORD}
migrateOnStartup: true
graphql:
  enabled: false
search:
  enabled: false
logging:
  level: WARN
