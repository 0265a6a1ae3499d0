# Build from the repository's root: docker build -f deploy/Dockerfile -t scenerelay .
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -o /image/bin/ \
      -ldflags "-s -w -X github.com/scenerelay/scenerelay/internal/app.version=$VERSION" ./cmd/... \
 && mkdir -p /image/etc/ssl/certs /mounts/data /mounts/secrets/relay /mounts/secrets/nats \
 && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/

FROM scratch
COPY --from=build /image/ /
# A new volume takes the owner of the folder that it covers.
COPY --from=build --chown=65532:65532 /mounts/ /
USER 65532:65532
WORKDIR /data
ENV PATH=/bin
EXPOSE 4780
HEALTHCHECK --interval=2s --timeout=3s --start-period=60s --retries=5 CMD ["relay", "ready"]
CMD ["relay", "--help"]
