# What the four Deployments share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: service
          image: incidentmesh
          envFrom:
            - configMapRef: {name: settings}
          ports:
            - {name: grpc, containerPort: 3001}
            - {name: ops, containerPort: 9090}
          lifecycle:
            # Calls keep coming until the pod has left its Service.
            preStop: {sleep: {seconds: 5}}
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 3
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/incidentmesh}
            - {name: mesh-tls, mountPath: /etc/mesh-tls}
            - {name: secrets, mountPath: /run/secrets}
      volumes:
        - name: config
          configMap: {name: config}
        - name: mesh-tls
          secret: {secretName: mesh-tls}
