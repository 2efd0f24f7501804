SERVICES := ingress session agentproxy writeback
TOOLS    := $(CURDIR)/bin/tools
BUF      := $(TOOLS)/buf

.PHONY: build install demo test e2e chaos fuzz lint generate check-proto

build:
	go build -o bin/incidentmesh ./cmd/incidentmesh
	go build -o bin/ $(foreach s,$(SERVICES),./services/$(s)/cmd/incidentmesh-$(s))

install:
	go install ./cmd/incidentmesh $(foreach s,$(SERVICES),./services/$(s)/cmd/incidentmesh-$(s))

demo:
	go build -o bin/incidentmesh ./cmd/incidentmesh
	bin/incidentmesh dev --demo

# The race detector needs a C compiler; Go turns cgo off where there is none.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

test:
	go test $(RACE) -parallel 8 ./...

# Real processes against redis-server, Alertmanager and the official A2A SDK.
e2e: build test/e2e/peers/node_modules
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

test/e2e/peers/node_modules: test/e2e/peers/package-lock.json
	cd test/e2e/peers && npm ci --no-audit --no-fund
	touch $@

lint: $(TOOLS)/golangci-lint
	go vet -tags e2e,chaos ./...
	$(TOOLS)/golangci-lint run
	cd tools && GOWORK=off $(TOOLS)/golangci-lint run
	go mod tidy -diff

generate: .proto-deps
	$(BUF) format --write proto
	$(BUF) generate

check-proto: .proto-deps
	$(BUF) lint proto
	$(BUF) format --diff --exit-code proto
	rm -rf bin/fresh && $(BUF) generate --output bin/fresh
	diff -r gen bin/fresh/gen || { echo 'gen/ is out of date: run make generate'; exit 1; }

.proto-deps: $(BUF)
	$(TOOLS)/protodeps $@
	touch $@

$(BUF): tools/go.mod tools/protodeps/main.go
	cd tools && GOWORK=off GOBIN=$(TOOLS) go install tool ./protodeps
	touch $@

$(TOOLS)/golangci-lint: tools/lint/go.mod
	cd tools/lint && GOWORK=off GOBIN=$(TOOLS) go install tool
	touch $@
