# docs/deploying.md says which secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: incidentmesh
resources: [services.yaml, redis.yaml]
patches:
  - path: common.yaml
    target: {kind: Deployment}
  - path: redis-url.yaml
    target: {kind: Deployment, name: session|writeback}
images:
  - {name: incidentmesh, newName: incidentmesh, newTag: latest}
configMapGenerator:
  - name: config
    files: [incidentmesh.yaml]
  - name: settings
    literals:
      - INCIDENTMESH_GRPC_LISTEN=:3001
      - INCIDENTMESH_OPS_LISTEN=:9090
      - INCIDENTMESH_SESSION_ADDR=dns:///session:3001
      - INCIDENTMESH_AGENTPROXY_ADDR=dns:///agentproxy:3001
      - INCIDENTMESH_WRITEBACK_ADDR=dns:///writeback:3001
      - INCIDENTMESH_MESH_TLS_CERT=/etc/mesh-tls/tls.crt
      - INCIDENTMESH_MESH_TLS_KEY=/etc/mesh-tls/tls.key
      - INCIDENTMESH_MESH_TLS_CA=/etc/mesh-tls/ca.crt
      - INCIDENTMESH_LOG_JSON=true
