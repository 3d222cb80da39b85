# One database's reader: ../reader.toml as a StatefulSet. For a pipeline without workers, put its own sinks here.
#
#   kubectl create secret generic shop-reader --from-literal=database-url=postgres://user:password@db/shop
#   kubectl apply -f reader.yaml
#   kubectl exec shop-reader-0 -- tailrace status
#   kubectl exec shop-reader-0 -- tailrace state backup - > shop.backup
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-reader
data:
  tailrace.toml: |
    name = "shop"
    state = "/var/lib/tailrace/shop.redb"

    [source]
    url = "${DATABASE_URL}"

    [[sink]]
    plugin = "kafka"
    config.brokers = "${KAFKA_BROKERS}"
    config.for-workers = true
    config.compression = "zstd"

    [http]
    listen = "0.0.0.0:9464"
---
apiVersion: v1
kind: Service
metadata:
  name: shop-reader
spec:
  clusterIP: None
  # The page and the metrics matter most while the source is down.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: tailrace, app.kubernetes.io/instance: shop-reader }
  ports:
    - { name: http, port: 9464 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop-reader
spec:
  # Never more: a log has one reader. A StatefulSet ends the old pod before it starts the new one.
  replicas: 1
  # With the default, a pod that is not ready is never replaced, not even by the change that would mend it.
  podManagementPolicy: Parallel
  serviceName: shop-reader
  selector:
    matchLabels: { app.kubernetes.io/name: tailrace, app.kubernetes.io/instance: shop-reader }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tailrace, app.kubernetes.io/instance: shop-reader }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      # The last flush gets 20 s. Being killed loses nothing.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tailrace
          image: registry.example.com/tailrace:0.1.0   # your build of ../Dockerfile
          args: [run]
          workingDir: /etc/tailrace
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: shop-reader, key: database-url }
            - { name: KAFKA_BROKERS, value: "kafka-1:9092,kafka-2:9092,kafka-3:9092" }
            - { name: TAILRACE_LOG_FORMAT, value: json }
            - { name: XDG_CACHE_HOME, value: /var/lib/tailrace/cache }
          ports:
            - { name: http, containerPort: 9464 }
          # It stays healthy through an outage, which a restart would not mend.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/tailrace, readOnly: true }
            - { name: state, mountPath: /var/lib/tailrace }
      volumes:
        - name: config
          configMap: { name: shop-reader }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # From MySQL, the largest transaction must fit too.
          requests: { storage: 5Gi }
