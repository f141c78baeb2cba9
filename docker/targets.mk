.PHONY: image container-test

ENGINE ?= docker

# Builds klamm and klamm:testcontainers. ENGINE may be podman, with BUILDAH_FORMAT=docker to keep the health check.
IMAGE_BUILD = $(ENGINE) build -f docker/Dockerfile --build-arg VERSION='$(or $(VERSION),$(shell git describe --tags --always --dirty))'
image:
	$(IMAGE_BUILD) -t klamm .
	$(IMAGE_BUILD) -t klamm:testcontainers --target testcontainers .

# Needs Linux, root, and Debian's buildah, busybox-static, bash-static, iproute2, nftables and kcat. It needs no engine and pulls nothing.
container-test:
	go test -tags containers -count 1 -timeout 20m ./docker
