# Each suite under compat-tests keeps its targets in a targets.mk beside it.

LINTER_VERSION = 2.12.2
LINTER = bin/golangci-lint-$(LINTER_VERSION)
# Programs with heavy dependencies have modules of their own.
MODULES = $(dir $(shell find . -name go.mod -not -path '*/node_modules/*' -not -path './bin/*'))

.PHONY: build test vet lint cross

build:
	CGO_ENABLED=0 go build -trimpath -o bin/klamm ./cmd/klamm

test:
	go test ./...

vet:
	@set -e; for module in $(MODULES); do echo "go vet $$module..."; (cd $$module && go vet ./...); done

lint: $(LINTER)
	@set -e; for module in $(MODULES); do echo "golangci-lint $$module..."; (cd $$module && $(CURDIR)/$(LINTER) run ./...); done

$(LINTER):
	.ci/install-linter $(LINTER_VERSION) $@

# Checks that the code for the other platforms compiles.
cross:
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/klamm
	GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/klamm

include $(wildcard */targets.mk */*/targets.mk)
