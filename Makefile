# Each suite under compat-tests keeps its targets in a targets.mk beside it.

.PHONY: build test vet lint

build:
	CGO_ENABLED=0 go build -trimpath -o bin/klamm ./cmd/klamm

test:
	go test ./...

vet:
	go vet ./...

lint:
	golangci-lint run ./...

include $(wildcard */targets.mk */*/targets.mk)
