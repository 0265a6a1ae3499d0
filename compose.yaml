# Lets `docker compose up` work from the repository's root.
name: scenerelay
include:
  - deploy/compose.yaml
