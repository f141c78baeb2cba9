# Each suite keeps its targets in a targets.mk beside it.

LINTER_VERSION = 2.12.2
LINTER = bin/golangci-lint-$(LINTER_VERSION)
# Programs with heavy dependencies have modules of their own.
MODULES = $(dir $(shell find . -name go.mod -not -path '*/node_modules/*' -not -path './bin/*'))
PRODUCT = ./cmd/... ./broker/... ./coordinator/... ./protocol/... ./replica/... ./storage/...
# This tag gives franz-go locks that a fake clock can wait for. Set for all, it would have everything compiled twice.
SIMULATION = synctests ./compat-tests/chaos/sim

# Tests run the code as it is shipped.
export CGO_ENABLED = 0

.PHONY: build test vet lint install-linter cross

build:
	go build -trimpath -o bin/klamm ./cmd/klamm

# Property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
test: export RAPID_SEED ?= 1
test:
	go test -tags synctests ./broker/...
	go test $$(go list ./... | grep -v /klamm/broker)

vet:
	@set -e; for module in $(MODULES); do echo "go vet $$module..."; go vet -C $$module -tags containers,release ./...; done
	go vet -tags $(SIMULATION)

lint: $(LINTER)
	@set -e; for module in $(MODULES); do echo "golangci-lint $$module..."; (cd $$module && $(CURDIR)/$(LINTER) run ./...); done
	$(LINTER) run --build-tags $(SIMULATION)

install-linter: $(LINTER)

$(LINTER):
	.ci/install-linter $(LINTER_VERSION) $@

# Checks the types of the code for the other platforms. `make dist` compiles it.
cross:
	go build -o bin/ ./cmd/internal/typecheck
	GOOS=darwin GOARCH=arm64 bin/typecheck $(PRODUCT)
	GOOS=windows GOARCH=amd64 bin/typecheck $(PRODUCT)

include $(wildcard */targets.mk */*/targets.mk)
