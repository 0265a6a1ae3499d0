# Three NATS nodes, three relays and two coordinators; any one may be lost.
# See docs/operations.md. The login link is in `docker compose logs init`.
name: scenerelay

x-image: &image
  image: ${SCENERELAY_IMAGE:-scenerelay:local}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-service: &service
  <<: *image
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    init: {condition: service_completed_successfully}

x-store-client: &store-client
  RELAY_NATS: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
  RELAY_NATS_TOKEN_FILE: /secrets/nats/token

x-nats: &nats
  <<: *service
  networks: [store]
  environment:
    RELAY_DATA: /data
    RELAY_LISTEN: ":4222"
    RELAY_PEER_LISTEN: ":6222"
    RELAY_HEALTH_LISTEN: 127.0.0.1:4780 # where the image's health check looks
    RELAY_PEERS: nats-1:6222,nats-2:6222,nats-3:6222
    RELAY_NATS_TOKEN_FILE: /secrets/nats/token

x-relay: &relay
  <<: *service
  command: [relay, serve]
  networks: [default, store]
  environment:
    <<: *store-client
    RELAY_LISTEN: ":4780"
    RELAY_SECRET_FILE: /secrets/relay/secret
    RELAY_PUBLIC_URL: ${SCENERELAY_URL:-}
    RELAY_MAX_BYTES: ${SCENERELAY_MAX_BYTES:-8GiB}
  volumes: ["secret:/secrets/relay:ro", "nats-token:/secrets/nats:ro"]

x-coordinator: &coordinator
  <<: *service
  command: [coordinator, serve]
  networks: [default, store]
  environment:
    <<: *store-client
    RELAY_LISTEN: ":4780"
    RELAY_PUBLIC_URL: ${SCENERELAY_URL:-}
    RELAY_GITHUB_TOKEN: ${RELAY_GITHUB_TOKEN:-}
    RELAY_GITHUB_SECRET: ${RELAY_GITHUB_SECRET:-}
  volumes: ["nats-token:/secrets/nats:ro"]

services:
  # Builds the one image, makes the secrets if they are missing, prints a login link, and exits.
  init:
    <<: *image
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        VERSION: ${SCENERELAY_VERSION:-devel}
    command: [relay, init]
    network_mode: none
    healthcheck: {disable: true}
    environment:
      RELAY_SECRET_FILE: /secrets/relay/secret
      RELAY_NATS_TOKEN_FILE: /secrets/nats/token
      RELAY_LINK: ${SCENERELAY_URL:-http://127.0.0.1:${SCENERELAY_PORT_1:-4780}}
      RELAY_TOKEN_COMMAND: docker compose exec -T relay-1 relay token
    volumes: ["secret:/secrets/relay", "nats-token:/secrets/nats"]

  nats-1:
    <<: *nats
    command: [relay, nats, --node, nats-1, --advertise, "nats-1:6222"]
    volumes: ["nats-1:/data", "nats-token:/secrets/nats:ro"]
  nats-2:
    <<: *nats
    command: [relay, nats, --node, nats-2, --advertise, "nats-2:6222"]
    volumes: ["nats-2:/data", "nats-token:/secrets/nats:ro"]
  nats-3:
    <<: *nats
    command: [relay, nats, --node, nats-3, --advertise, "nats-3:6222"]
    volumes: ["nats-3:/data", "nats-token:/secrets/nats:ro"]

  relay-1:
    <<: *relay
    ports: ["127.0.0.1:${SCENERELAY_PORT_1:-4780}:4780"]
  relay-2:
    <<: *relay
    ports: ["127.0.0.1:${SCENERELAY_PORT_2:-4781}:4780"]
  relay-3:
    <<: *relay
    ports: ["127.0.0.1:${SCENERELAY_PORT_3:-4782}:4780"]

  coordinator-1:
    <<: *coordinator
    ports: ["127.0.0.1:${SCENERELAY_PORT_4:-4783}:4780"]
  coordinator-2:
    <<: *coordinator
    ports: ["127.0.0.1:${SCENERELAY_PORT_5:-4784}:4780"]

networks:
  store: {internal: true}

volumes:
  secret:
  nats-token:
  nats-1:
  nats-2:
  nats-3:
