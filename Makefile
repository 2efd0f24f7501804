SERVICES := ingress session agentproxy writeback
TOOLS    := $(CURDIR)/bin/tools
BUF      := $(TOOLS)/buf
MAINS    := ./cmd/incidentmesh $(foreach s,$(SERVICES),./services/$(s)/cmd/incidentmesh-$(s))

.PHONY: build install dist demo test e2e chaos fuzz bench lint generate check-proto release-proto check-deploy

build:
	go build -o bin/ $(MAINS)

install:
	go install $(MAINS)

PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
VERSION   ?= $(shell git describe --tags --always --dirty)
dist:
	rm -rf bin/dist
	for platform in $(PLATFORMS); do \
		name=incidentmesh-$(VERSION)-$$platform && \
		CGO_ENABLED=0 GOWORK=off GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -buildvcs=true -trimpath -ldflags '-s -w' -o bin/dist/$$name/ $(MAINS) && \
		git archive HEAD README.md CHANGELOG.md docs deploy/alerts.yaml deploy/mesh-tls.sh | tar -x -C bin/dist/$$name && \
		tar -czf bin/dist/$$name.tar.gz -C bin/dist $$name && rm -r bin/dist/$$name || exit; done
	cd bin/dist && shasum -a 256 *.tar.gz > SHA256SUMS

demo:
	go build -o bin/incidentmesh ./cmd/incidentmesh
	bin/incidentmesh dev --demo

# The race detector needs a C compiler; Go turns cgo off where there is none.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

test:
	go test $(RACE) -parallel 8 ./...

# Real processes against redis-server, Alertmanager, the official SDKs and Chromium.
e2e: build test/e2e/peers/node_modules $(TOOLS)/grpcurl
	cd examples && go build -o ../bin/examples/ ./...
	go test $(RACE) -tags e2e -count 1 -parallel 4 ./test/e2e/

# Seeded faults. INCIDENTS and SEED change the run.
INCIDENTS ?= 2000
SEED      ?= 1
chaos: build
	go test -tags chaos -count 1 -parallel 4 -timeout 30m -v ./test/chaos/ -incidents $(INCIDENTS) -seed $(SEED)

FUZZTIME ?= 10s
fuzz:
	grep -r --include '*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "$$(dirname $$file)" || exit; done

# The mesh beside a BullMQ pipeline. ONLY picks measures by a regular expression.
bench: build bench/peer/node_modules
	cd bench && go build -o ../bin/bench/ . ./limit
	bin/bench/bench -only '$(ONLY)'

%/node_modules: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
	touch $@

lint: $(TOOLS)/golangci-lint
	go vet -tags e2e,chaos ./...
	$(TOOLS)/golangci-lint run
	cd tools && GOWORK=off $(TOOLS)/golangci-lint run
	go mod tidy -diff
	for module in bench examples; do (cd $$module && go vet ./... && $(TOOLS)/golangci-lint run && go mod tidy -diff) || exit; done

generate: .proto-deps
	$(BUF) format --write proto
	$(BUF) generate

check-proto: .proto-deps
	$(BUF) lint proto
	$(BUF) format --diff --exit-code proto
	$(BUF) breaking proto --against proto/released.binpb --exclude-imports
	rm -rf bin/fresh && $(BUF) generate --output bin/fresh
	diff -r gen bin/fresh/gen || { echo 'gen/ is out of date: run make generate'; exit 1; }

# Makes today's contracts the ones that check-proto holds later changes to.
release-proto: .proto-deps
	$(BUF) build proto --exclude-source-info --output proto/released.binpb

check-deploy: build $(TOOLS)/grpcurl
	$(TOOLS)/kustomize build deploy/kubernetes > bin/kubernetes.yaml
	INCIDENTMESH_TOKEN=unused docker-compose -f deploy/compose.yaml config -q
	promtool test rules deploy/alerts_test.yaml
	for config in deploy deploy/kubernetes; do bin/incidentmesh check --config $$config/incidentmesh.yaml > /dev/null || exit; done

$(TOOLS)/grpcurl: tools/deploy/go.mod
	cd tools/deploy && GOWORK=off GOBIN=$(TOOLS) go install tool
	touch $@

.proto-deps: $(BUF)
	$(TOOLS)/protodeps $@
	touch $@

$(BUF): tools/go.mod tools/protodeps/main.go
	cd tools && GOWORK=off GOBIN=$(TOOLS) go install tool ./protodeps
	touch $@

$(TOOLS)/golangci-lint: tools/lint/go.mod
	cd tools/lint && GOWORK=off GOBIN=$(TOOLS) go install tool
	touch $@
