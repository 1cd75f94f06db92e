apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: roadstead
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: roadstead
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
  behavior:
    # A new pod builds its agents' environments, and that burst must not call for more pods.
    scaleUp:
      stabilizationWindowSeconds: 120
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 180}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: roadstead
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: roadstead
