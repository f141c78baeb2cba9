# Three nodes, any one of which can be lost. Pods of this namespace use klamm:9092.
# Push the image to a registry of yours and name it below. Then:
#   kubectl create secret generic klamm --from-literal=http-token=... --from-literal=metrics-token=...
#   kubectl apply -f docker/kubernetes.yaml
# It needs Kubernetes 1.28 or later. docs/operations.md says how to upgrade it.
apiVersion: v1
kind: Service
metadata:
  name: klamm-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true # No node is ready before it has found the others.
  selector: {app.kubernetes.io/name: klamm}
  ports:
    - {name: kafka, port: 9092}
    - {name: controller, port: 9093}
    - {name: http, port: 9080}
---
apiVersion: v1
kind: Service
metadata:
  name: klamm
spec:
  selector: {app.kubernetes.io/name: klamm}
  ports:
    - {name: kafka, port: 9092}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: klamm
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: klamm}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: klamm
spec:
  serviceName: klamm-nodes
  replicas: 3 # as many as the voters below
  podManagementPolicy: Parallel # The cluster is founded when all three have met.
  # A node is ready before its replicas have caught up, so a rolling update would go on too soon.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app.kubernetes.io/name: klamm}
  template:
    metadata:
      labels: {app.kubernetes.io/name: klamm}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: klamm}
      containers:
        - name: klamm
          image: klamm
          imagePullPolicy: Never # Remove this once the image has your registry's name.
          args: [serve, --log-format, json]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: KAFKA_NODE_ID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - name: KAFKA_PROCESS_ROLES
              value: broker,controller
            - name: KAFKA_LISTENERS
              value: PLAINTEXT://:9092,CONTROLLER://:9093
            - name: KAFKA_ADVERTISED_LISTENERS
              value: PLAINTEXT://$(POD).klamm-nodes.$(NAMESPACE).svc:9092
            - name: KAFKA_CONTROLLER_LISTENER_NAMES
              value: CONTROLLER
            - name: KAFKA_CONTROLLER_QUORUM_VOTERS
              value: 0@klamm-0.klamm-nodes:9093,1@klamm-1.klamm-nodes:9093,2@klamm-2.klamm-nodes:9093
            - name: KAFKA_LOG_DIRS # below the volume's root, which has lost+found
              value: /var/lib/kafka/data/logs
            - name: KLAMM_HTTP_TOKEN
              valueFrom: {secretKeyRef: {name: klamm, key: http-token}}
            - name: KLAMM_METRICS_TOKEN
              valueFrom: {secretKeyRef: {name: klamm, key: metrics-token}}
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: controller, containerPort: 9093}
            - {name: http, containerPort: 9080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe: # It answers while logs are recovered, and without a quorum.
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi} # The page cache counts too.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kafka/data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
