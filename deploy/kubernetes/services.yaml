# Each service mounts only the Secret of its own name. The gRPC Services are headless, so
# that calls are spread over the pods.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress}
spec:
  selector:
    matchLabels: {app: ingress}
  template:
    metadata:
      labels: {app: ingress}
    spec:
      containers:
        - {name: service, command: [incidentmesh-ingress]}
      volumes:
        - name: secrets
          secret: {secretName: ingress, optional: true}
---
apiVersion: v1
kind: Service
metadata: {name: ingress}
spec:
  selector: {app: ingress}
  ports:
    - {name: http, port: 3000}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: session}
spec:
  selector:
    matchLabels: {app: session}
  template:
    metadata:
      labels: {app: session}
    spec:
      containers:
        - {name: service, command: [incidentmesh-session]}
      volumes:
        - name: secrets
          secret: {secretName: session, optional: true}
---
apiVersion: v1
kind: Service
metadata: {name: session}
spec:
  selector: {app: session}
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 3001}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agentproxy}
spec:
  selector:
    matchLabels: {app: agentproxy}
  template:
    metadata:
      labels: {app: agentproxy}
    spec:
      containers:
        - {name: service, command: [incidentmesh-agentproxy]}
      volumes:
        - name: secrets
          secret: {secretName: agentproxy, optional: true}
---
apiVersion: v1
kind: Service
metadata: {name: agentproxy}
spec:
  selector: {app: agentproxy}
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 3001}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: writeback}
spec:
  selector:
    matchLabels: {app: writeback}
  template:
    metadata:
      labels: {app: writeback}
    spec:
      containers:
        - {name: service, command: [incidentmesh-writeback]}
      volumes:
        - name: secrets
          secret: {secretName: writeback, optional: true}
---
apiVersion: v1
kind: Service
metadata: {name: writeback}
spec:
  selector: {app: writeback}
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 3001}
