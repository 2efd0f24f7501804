version: v2
modules:
  - path: proto
  # Third-party imports, written by `make generate` from the Go packages in tools/.
  - path: .proto-deps
lint:
  use:
    - STANDARD
    - COMMENTS
  # The gateway writes an answer's bytes as they are only if it is an HttpBody.
  ignore_only:
    RPC_REQUEST_RESPONSE_UNIQUE: [proto/incidentmesh/ingress/v1/a2a_service.proto, proto/incidentmesh/ingress/v1/agui_service.proto]
    RPC_RESPONSE_STANDARD_NAME: [proto/incidentmesh/ingress/v1/a2a_service.proto, proto/incidentmesh/ingress/v1/agui_service.proto]
  disallow_comment_ignores: true
breaking:
  use:
    - FILE
