version: "2"
run:
  build-tags: [browser, nginx, compose, faults]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, nilerr, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        leaves:
          files: ["**/protocol/*.go", "**/natsembed/*.go", "!$test"]
          deny:
            - {pkg: github.com/scenerelay/scenerelay, desc: protocol and natsembed import nothing of ours}
        protocol:
          files: ["**/protocol/*.go", "!$test"]
          deny:
            - {pkg: net, desc: protocol does no I/O}
            - {pkg: os, desc: protocol does no I/O}
        fanout:
          files: ["**/fanout/*.go", "!$test"]
          deny:
            - {pkg: github.com/scenerelay/scenerelay/internal, desc: of ours fanout imports only protocol}
            - {pkg: github.com/scenerelay/scenerelay/natsembed, desc: of ours fanout imports only protocol}
            - {pkg: github.com/scenerelay/scenerelay/relay, desc: of ours fanout imports only protocol}
            - {pkg: net/http, desc: fanout has no HTTP}
        nats:
          files: ["**/relay/*.go", "**/internal/**/*.go", "!**/internal/app/*.go", "!**/internal/testkit/*.go", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: all that crosses NATS goes through fanout}
        product:
          files: ["!$test", "!**/test/**/*.go", "!**/internal/testkit/*.go"]
          deny:
            - {pkg: github.com/scenerelay/scenerelay/internal/testkit, desc: testkit is for tests}
  exclusions:
    presets: [std-error-handling]
    rules:
      # It cannot follow a response through testkit.Must, and takes the load tool's raw sockets for bodies.
      - {linters: [bodyclose], source: "testkit.Must\\(|http.ReadResponse\\("}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/scenerelay/scenerelay]
