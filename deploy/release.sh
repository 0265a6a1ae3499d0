#!/bin/sh
# Builds the release archives and their checksums in dist/. Needs Go, tar and zip.
# Usage: deploy/release.sh VERSION [OS/ARCH...]
set -eu
version=${1:?usage: deploy/release.sh VERSION [OS/ARCH...]}
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
cd "$(dirname "$0")/.."

for platform; do
  name=scenerelay-$version-${platform%/*}-${platform#*/}
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -o "dist/$name/" \
    -ldflags "-s -w -X github.com/scenerelay/scenerelay/internal/app.version=$version" ./cmd/...
  cp -R README.md CHANGELOG.md LICENSE docs "dist/$name/"
  mkdir -p "dist/$name/testdata/recordings"
  cp testdata/recordings/plain.batches.jsonl "dist/$name/testdata/recordings/"
  case $platform in
    windows/*) (cd dist && rm -f "$name.zip" && zip -qr "$name.zip" "$name") ;;
    *) tar -C dist -czf "dist/$name.tar.gz" "$name" ;;
  esac
  rm -r "dist/$name"
done
cd dist
shasum -a 256 "scenerelay-$version-"* | tee "scenerelay-$version.sha256"
