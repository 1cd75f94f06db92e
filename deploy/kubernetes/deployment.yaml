apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadstead
spec:
  # No `replicas`: the autoscaler sets it.
  selector:
    matchLabels:
      app.kubernetes.io/name: roadstead
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: roadstead
    spec:
      # Or the Service would set ROADSTEAD_PORT to a URL.
      enableServiceLinks: false
      # Agents run in this pod, and must not find a token for the cluster.
      automountServiceAccountToken: false
      # The pause before the stop, ROADSTEAD_DRAIN_SECONDS, and 20 s to store the last rows.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: roadstead
      containers:
        - name: roadstead
          image: roadstead
          ports:
            - name: http
              containerPort: 8400
          envFrom:
            - secretRef:
                name: roadstead
          env:
            # Named one by one, so that a pod which lacks one does not start as an installation of its own.
            - name: ROADSTEAD_DATABASE
              valueFrom: {secretKeyRef: {name: roadstead, key: ROADSTEAD_DATABASE}}
            - name: ROADSTEAD_STORAGE
              valueFrom: {secretKeyRef: {name: roadstead, key: ROADSTEAD_STORAGE}}
            - name: ROADSTEAD_SECRET_KEY
              valueFrom: {secretKeyRef: {name: roadstead, key: ROADSTEAD_SECRET_KEY}}
            - name: ROADSTEAD_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: roadstead, key: ROADSTEAD_ADMIN_TOKEN}}
            - name: ROADSTEAD_DRAIN_SECONDS
              value: "120"
            # The default counts the machine's cores, not the pod's.
            - name: ROADSTEAD_MAX_WORKERS
              value: "2"
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              # SIGTERM closes the port, so the load balancers must have dropped the pod first.
              exec:
                command: [sleep, "10"]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: home, mountPath: /var/lib/roadstead}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
