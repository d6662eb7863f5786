# The agent beside a release of Airflow's official Helm chart (1.11 or later) named
# "airflow", in the same namespace. It reads the chart's own airflow.cfg, so the
# transport and the policy go in the chart's values, under `config`.
#
# Build the image from the Dockerfile, put its name below, and run:
#
#   kubectl create secret generic ol-agent \
#     --from-literal=connection=postgresql://ol_agent:PASSWORD@airflow-postgresql/postgres \
#     --from-literal=page-token="$(openssl rand -hex 16)"
#   kubectl apply -f kubernetes.yaml
#   kubectl port-forward service/ol-agent 8795
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ol-agent
spec:
  # For a standby, set AIRFLOW__OL_AGENT__STATE to a postgres:// URL first.
  replicas: 1
  serviceName: ol-agent
  # An agent that is not ready, because a destination refuses it, can still be replaced.
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: ol-agent
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8795"
    spec:
      automountServiceAccountToken: false
      securityContext:
        # The chart's user and group, which own the logs.
        runAsUser: 50000
        runAsGroup: 0
        fsGroup: 0
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: ol-agent
          image: ol-agent:0.1.0
          args: [run]
          env:
            - { name: AIRFLOW_HOME, value: /opt/airflow }
            - { name: AIRFLOW_CONFIG, value: /etc/airflow/airflow.cfg }
            - { name: AIRFLOW__OL_AGENT__LISTEN, value: ":8795" }
            - name: AIRFLOW__OL_AGENT__PAGE_TOKEN
              valueFrom: { secretKeyRef: { name: ol-agent, key: page-token } }
            - name: AIRFLOW__DATABASE__SQL_ALCHEMY_CONN
              valueFrom: { secretKeyRef: { name: ol-agent, key: connection } }
            - name: AIRFLOW__CORE__FERNET_KEY
              valueFrom: { secretKeyRef: { name: airflow-fernet-key, key: fernet-key } }
          ports:
            - { name: http, containerPort: 8795 }
          # /healthz also fails for a database that is down or a refused
          # credential, which a restart does not mend.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/ol-agent }
            - { name: config, mountPath: /etc/airflow, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            # With the chart's logs.persistence.enabled, add this and its volume.
            # - { name: logs, mountPath: /opt/airflow/logs, readOnly: true }
      volumes:
        - { name: config, configMap: { name: airflow-config } }
        - { name: tmp, emptyDir: {} }
        # - { name: logs, persistentVolumeClaim: { claimName: airflow-logs, readOnly: true } }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # Room for a full outbox.
          requests: { storage: 5Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: ol-agent
spec:
  clusterIP: None
  # The page is needed most when /healthz fails.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: ol-agent
  ports:
    - { name: http, port: 8795, targetPort: http }
