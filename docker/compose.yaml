# One node. Clients on the host use localhost:9092, and other services klamm:9092.
#   docker compose -f docker/compose.yaml up --wait
name: klamm
services:
  klamm:
    image: klamm
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports:
      - "127.0.0.1:9092:9092"
      - "127.0.0.1:9080:9080"
    environment:
      KAFKA_CREATE_TOPICS: "orders:6"
    volumes:
      - data:/var/lib/kafka/data
volumes:
  data:
