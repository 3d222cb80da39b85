# The workers of reader.yaml's topic: ../worker.toml as a Deployment.
#
#   kubectl create secret generic shop-workers --from-literal=copy-url=postgres://user:password@copy/shop_copy
#   kubectl apply -f workers.yaml
#   kubectl scale deployment shop-workers --replicas=6   # up to the topic's partitions
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-workers
data:
  tailrace.toml: |
    name = "shop_copy"
    state = "/var/lib/tailrace/shop_copy.redb"

    [source]
    url = "kafka://${KAFKA_BROKERS}/shop"

    [[sink]]
    plugin = "postgres"
    config.url = "${COPY_URL}"
    config.destructive-ddl = true

    [http]
    listen = "0.0.0.0:9464"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-workers
spec:
  replicas: 3
  # A rolling update runs old and new workers side by side, and moves partitions between them. That is safe for a new
  # image (workers first, then the reader), resources, credentials and flush settings. It is NOT safe for a change of:
  #   - transforms that alter a table's columns, name or key: old and new would each reshape the copy their own way;
  #   - `mask`, or a filter: the old workers go on delivering what the new ones hide;
  #   - the sinks, their destinations or their `tables`: what an old worker commits, a new sink never gets;
  #   - `name`: that is another group, which reads the topic from its start while the old one still writes.
  # For those, scale to 0, wait until the pods are gone, and apply; or set `strategy: { type: Recreate }`. Kafka keeps
  # the changes meanwhile. Applying the ConfigMap restarts no pod, but any pod that starts later has the new config.
  #
  # A worker beyond the topic's partitions has no work, so a rollout adds none.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: tailrace, app.kubernetes.io/instance: shop-workers }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tailrace, app.kubernetes.io/instance: shop-workers }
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
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tailrace
          image: registry.example.com/tailrace:0.1.0   # your build of ../Dockerfile
          args: [run]
          workingDir: /etc/tailrace
          env:
            - name: COPY_URL
              valueFrom:
                secretKeyRef: { name: shop-workers, key: copy-url }
            - { name: KAFKA_BROKERS, value: "kafka-1:9092,kafka-2:9092,kafka-3:9092" }
            - { name: TAILRACE_LOG_FORMAT, value: json }
            - { name: XDG_CACHE_HOME, value: /var/lib/tailrace/cache }
          ports:
            - { name: http, containerPort: 9464 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 256Mi }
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
          configMap: { name: shop-workers }
        # Kafka holds the progress. Dead letters would go with the pod: to keep any, use a StatefulSet.
        - name: state
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop-workers
spec:
  maxUnavailable: 1
  # Else an outage of the brokers would block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: tailrace, app.kubernetes.io/instance: shop-workers }
