version: v2
clean: true
inputs:
  - directory: proto
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      path: incidentmesh
      value: github.com/incidentmesh/incidentmesh/gen
  disable:
    - path: google
    - path: buf
plugins:
  - local: bin/tools/protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: bin/tools/protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
  - local: bin/tools/protoc-gen-grpc-gateway
    out: gen
    opt: paths=source_relative
  - local: bin/tools/protoc-gen-openapiv2
    out: gen/openapi
    strategy: all
    opt:
      - allow_merge=true
      - merge_file_name=incidentmesh
      - json_names_for_fields=false
      - openapi_configuration=proto/openapi.yaml
