.PHONY: dist release-test

# Archives and checksums in dist/. Takes VERSION=v1.2.3 and PLATFORMS="linux/amd64 ...".
dist:
	go run ./cmd/internal/dist -version '$(VERSION)' -platforms '$(PLATFORMS)'

# Runs the broker from an unpacked archive, and from a go install of the last commit. Needs git and tar.
release-test:
	go test -tags release -count 1 -timeout 30m ./cmd/internal/dist
