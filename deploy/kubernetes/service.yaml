apiVersion: v1
kind: Service
metadata:
  name: roadstead
spec:
  selector:
    app.kubernetes.io/name: roadstead
  ports:
    - name: http
      port: 80
      targetPort: http
