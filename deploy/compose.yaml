# The mesh in one process, a durable Redis and a trace viewer, all on loopback.
services:
  mesh:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    depends_on: [redis]
    ports: ["127.0.0.1:3000:3000", "127.0.0.1:3001:3001"]
    volumes: ["./incidentmesh.yaml:/etc/incidentmesh/incidentmesh.yaml:ro"]
    environment:
      REDIS_URL: redis://redis:6379
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
      INCIDENTMESH_TOKEN: ${INCIDENTMESH_TOKEN:?set it to a long random token}
      # gRPC is off until this is set, and crosses only the network of these containers.
      INCIDENTMESH_MESH_TOKEN: ${INCIDENTMESH_MESH_TOKEN:-}
      INCIDENTMESH_GRPC_LISTEN: ":3001"
      INCIDENTMESH_ALLOW_PLAINTEXT: "true"
      PAGERDUTY_WEBHOOK_SECRET: ${PAGERDUTY_WEBHOOK_SECRET:-}
      PAGERDUTY_TOKEN: ${PAGERDUTY_TOKEN:-}
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    restart: unless-stopped
    environment: {MEMORY_MAX_TRACES: "20000"}
    ports: ["127.0.0.1:16686:16686"]
volumes:
  redis: {}
