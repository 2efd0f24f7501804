version: v2
modules:
  - path: proto
  # Third-party imports, written by `make generate` from the Go packages in tools/.
  - path: .proto-deps
lint:
  use:
    - STANDARD
    - COMMENTS
  disallow_comment_ignores: true
breaking:
  use:
    - FILE
