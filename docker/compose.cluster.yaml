# Three nodes, any one of which can be lost. Clients on the host use localhost:9092,
# and other services klamm-1:19092, or the same of any other node.
#   docker build -f docker/Dockerfile -t klamm .
#   docker compose -f docker/compose.cluster.yaml up --wait
name: klamm-cluster

x-settings: &settings
  KAFKA_CONTROLLER_QUORUM_VOTERS: "1@klamm-1:19093,2@klamm-2:19093,3@klamm-3:19093"
  KAFKA_LISTENERS: "HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093"
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: "HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT"
  KAFKA_INTER_BROKER_LISTENER_NAME: "INTERNAL"
  KAFKA_DEFAULT_REPLICATION_FACTOR: "3"
  KAFKA_MIN_INSYNC_REPLICAS: "2"
  KAFKA_CREATE_TOPICS: "orders:6"

services:
  klamm-1:
    image: klamm
    pull_policy: never
    ports:
      - "127.0.0.1:9092:9092"
      - "127.0.0.1:9080:9080"
    environment:
      <<: *settings
      KAFKA_NODE_ID: "1"
      KAFKA_ADVERTISED_LISTENERS: "HOST://localhost:9092,INTERNAL://klamm-1:19092"
    volumes:
      - data-1:/var/lib/kafka/data
  klamm-2:
    image: klamm
    pull_policy: never
    ports:
      - "127.0.0.1:9093:9092"
      - "127.0.0.1:9081:9080"
    environment:
      <<: *settings
      KAFKA_NODE_ID: "2"
      KAFKA_ADVERTISED_LISTENERS: "HOST://localhost:9093,INTERNAL://klamm-2:19092"
    volumes:
      - data-2:/var/lib/kafka/data
  klamm-3:
    image: klamm
    pull_policy: never
    ports:
      - "127.0.0.1:9094:9092"
      - "127.0.0.1:9082:9080"
    environment:
      <<: *settings
      KAFKA_NODE_ID: "3"
      KAFKA_ADVERTISED_LISTENERS: "HOST://localhost:9094,INTERNAL://klamm-3:19092"
    volumes:
      - data-3:/var/lib/kafka/data

volumes:
  data-1:
  data-2:
  data-3:
