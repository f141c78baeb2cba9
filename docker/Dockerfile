# From the top of the checkout:
#   docker build -f docker/Dockerfile -t klamm .
#   docker build -f docker/Dockerfile -t klamm:testcontainers --target testcontainers .
ARG GO_IMAGE=golang:1.26
ARG SHELL_IMAGE=bash:5.2

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
ENV CGO_ENABLED=0 GOFLAGS="-trimpath -gcflags=all=-dwarf=false"
RUN go build -ldflags "-s -w -X main.version=${VERSION}" -o /out/root/usr/bin/klamm ./cmd/klamm
RUN go run ./cmd/internal/dist -notices -out /out/root/usr/share/doc/klamm
# The data is where the images of Apache and Confluent keep theirs, so that existing volume
# mounts apply. The other directories are there so that a volume which is mounted as for another
# image gets their owner. Group 0 may write them, for platforms that choose their own user.
RUN mkdir -p /out/root/tmp /out/owned/kafka/data && chmod 1777 /out/root/tmp && chmod -R 775 /out/owned && \
    mkdir -p /out/others/bitnami/kafka/data /out/others/kafka/data && chmod -R 775 /out/others/*

# Testcontainers and Compose files replace the command with a shell script, so this one has no entry point.
FROM ${SHELL_IMAGE} AS testcontainers
COPY --from=build /out/root/usr/ /usr/
COPY --from=build --chown=1000:0 /out/owned/ /var/lib/
COPY --from=build --chown=1000:0 /out/others/ /
COPY docker/shell/ /usr/lib/klamm/
RUN sh /usr/lib/klamm/install
ENV KLAMM_CONTAINER=true KAFKA_HOME=/opt/kafka PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
USER 1000:0
WORKDIR /var/lib/kafka
EXPOSE 9092 9080
HEALTHCHECK --interval=2s --timeout=10s --start-period=60s CMD ["/usr/bin/klamm", "health"]
ENTRYPOINT []
CMD ["/usr/lib/klamm/run"]

FROM scratch AS klamm
COPY --from=build /out/root/ /
COPY --from=build --chown=1000:0 /out/owned/ /var/lib/
COPY --from=build --chown=1000:0 /out/others/ /
ENV KLAMM_CONTAINER=true PATH=/usr/bin
USER 1000:0
VOLUME /var/lib/kafka/data
EXPOSE 9092 9080
HEALTHCHECK --interval=2s --timeout=10s --start-period=60s CMD ["/usr/bin/klamm", "health"]
ENTRYPOINT ["/usr/bin/klamm"]
