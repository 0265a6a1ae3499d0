openapi: 3.1.0
info:
  title: Scenerelay
  version: "1"
  description: >-
    The HTTP interface of a relay. `x-scope` is what a token must allow when the relay has a secret.
    Any path may also start with `/t/{token}`. Frames and streams are described in protocol.md,
    commands.md, state.md and dashboard.md.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:4780
security:
  - bearer: []
  - cookie: []

paths:
  /c/{channel}/events:
    parameters: [{$ref: "#/components/parameters/channel"}]
    post: &postEvents
      summary: Send events
      x-scope: publish
      requestBody:
        content:
          application/json:
            schema: {anyOf: [{$ref: "#/components/schemas/Event"}, {$ref: "#/components/schemas/Batch"}]}
          application/x-ndjson:
            schema: {type: string, description: An event or a batch on each line.}
      responses:
        "200": {$ref: "#/components/responses/Answer", description: "Stored, if `ok` and not `pending`. A bare event and an unreadable body get 200 also when they fail."}
        "202": {$ref: "#/components/responses/Answer", description: "Queued, and not yet confirmed."}
        "422": {$ref: "#/components/responses/Answer", description: "The valid events are kept, and `refused` names the rest."}
        default: &refusal {$ref: "#/components/responses/Refusal"}
    get: &getEvents
      summary: Watch events over SSE
      x-scope: view
      parameters: &from
        - {name: since, in: query, schema: {type: string}, description: "A cursor, or `start` for all that is kept."}
        - {name: Last-Event-ID, in: header, schema: {type: string}, description: "A cursor. It wins over `since`."}
        - {name: run, in: query, schema: {type: string}, description: Only this run.}
      responses:
        "200": {description: "History, then live events.", content: {text/event-stream: {}}}
        default: *refusal
  /events:
    description: The channel `default`.
    post: *postEvents
    get: *getEvents
  /c/{channel}/ws:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get:
      summary: Watch events, and send commands, over WebSocket
      x-scope: view
      parameters: *from
      responses: &upgraded
        "101": {description: A WebSocket.}
        default: *refusal
  /c/{channel}/uplink:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get:
      summary: Send events over WebSocket, and with the scope `box` own the channel
      x-scope: publish
      responses: *upgraded

  /c/{channel}/commands:
    parameters: [{$ref: "#/components/parameters/channel"}]
    post: &postCommand
      summary: Send a command to the channel's box
      x-scope: command
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/Command"
                - type: object
                  required: [command]
                  properties: {command: {$ref: "#/components/schemas/Command"}, runId: {type: string}}
      responses: &outcome
        "200": {description: What became of the command., content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
        default: *refusal
  /commands:
    description: The channel `default`.
    post: *postCommand
  /c/{channel}/replay:
    parameters: [{$ref: "#/components/parameters/channel"}]
    post:
      summary: Run the scenes again
      x-scope: command
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {file: {type: string}, team: {type: string}}}
      responses: *outcome
  /c/{channel}/stop:
    parameters: [{$ref: "#/components/parameters/channel"}]
    post: {summary: Stop the run, x-scope: command, responses: *outcome}
  /c/{channel}/pause:
    parameters: [{$ref: "#/components/parameters/channel"}]
    post: {summary: Pause the run, x-scope: command, responses: *outcome}
  /c/{channel}/resume:
    parameters: [{$ref: "#/components/parameters/channel"}]
    post: {summary: Resume the run, x-scope: command, responses: *outcome}
  /c/{channel}/box:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get:
      summary: The channel's box
      x-scope: view
      responses:
        "200": {description: It has no `claim` if there is no box., content: {application/json: {schema: {$ref: "#/components/schemas/Box"}}}}
        default: *refusal
  /api/boxes:
    get:
      summary: The boxes of the channels that the token may view
      x-scope: view
      responses:
        "200":
          description: The boxes.
          content:
            application/json:
              schema: {type: object, properties: {boxes: {type: array, items: {$ref: "#/components/schemas/Box"}}}}
        default: *refusal

  /c/{channel}/runs:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get:
      summary: The channel's runs, newest first
      x-scope: view
      parameters:
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
        - &after {name: after, in: query, schema: {type: string}, description: The `next` of the page before.}
        - {name: id, in: query, schema: {type: string}, description: Only this run.}
        - {name: revision, in: query, schema: {type: string}, description: Only the runs of this revision.}
      responses:
        "200":
          description: A page of runs.
          content:
            application/json:
              schema:
                type: object
                properties:
                  runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
                  next: {type: string}
                  commit: {type: object, description: "With `revision`, the verdict on it."}
        default: *refusal
  /c/{channel}/runs/{run}:
    parameters: &channelAndRun [{$ref: "#/components/parameters/channel"}, {$ref: "#/components/parameters/run"}]
    get:
      summary: A run's report
      x-scope: view
      parameters:
        - {name: failures, in: query, schema: {type: string}, description: "If present, only what failed."}
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: *refusal
    delete:
      summary: Remove a run
      x-scope: admin
      responses: &done
        "200": {$ref: "#/components/responses/Answer", description: Done.}
        default: *refusal
  /c/{channel}/runs/{run}/events.jsonl:
    parameters: *channelAndRun
    get:
      summary: A run's events
      x-scope: view
      responses:
        "200": {description: One event a line., content: {application/x-ndjson: {}}}
        default: *refusal
  /c/{channel}/runs/{run}/junit.xml:
    parameters: *channelAndRun
    get:
      summary: A run as JUnit
      x-scope: view
      responses:
        "200": {description: A test case for each scene., content: {application/xml: {}}}
        default: *refusal
  /c/{channel}/teams:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get:
      summary: The teams that a replay can name
      x-scope: view
      responses:
        "200":
          description: The teams.
          content:
            application/json:
              schema: {type: object, properties: {teams: {type: array, items: {type: object, properties: {name: {type: string}}}}}}
        default: *refusal
  /api/channels:
    get:
      summary: A tile for each channel that the token may view
      x-scope: view
      parameters: [*limit, *after]
      responses:
        "200":
          description: A page of tiles, or the live home stream.
          content:
            application/json:
              schema:
                type: object
                properties:
                  channels: {type: array, items: {$ref: "#/components/schemas/Tile"}}
                  next: {type: string}
                  stale: {type: boolean, description: No coordinator is up.}
            text/event-stream: {}
        default: *refusal
  /api/channels/ws:
    get: {summary: The home stream over WebSocket, x-scope: view, responses: *upgraded}

  /api/revocations:
    post:
      summary: Revoke a token
      x-scope: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                token: {type: string}
                id: {type: string, description: In place of `token`. It takes an admin of all channels.}
      responses: *done
  /login:
    get:
      summary: Trade a token for a cookie
      security: []
      parameters:
        - {name: token, in: query, required: true, schema: {type: string}}
        - {name: next, in: query, schema: {type: string}, description: A path under /c/ to go on to.}
      responses:
        "303": {description: The cookie is set.}
        default: *refusal
  /logout:
    post: {summary: Drop the cookie, security: [], responses: {2XX: {description: The cookie is gone.}}}
  /api/session:
    get:
      summary: What the request's token, if any, may do
      security: []
      parameters: [{name: channel, in: query, schema: {type: string}}]
      responses:
        "200":
          description: The session.
          content:
            application/json:
              schema:
                type: object
                properties: {secured: {type: boolean}, view: {type: boolean}, command: {type: boolean}, name: {type: string}, error: {type: string}}
  /webhooks/github:
    post:
      summary: A delivery from GitHub, which must be signed with the webhook secret
      security: []
      responses:
        2XX: {description: Taken.}
        default: {description: "Not signed, or GitHub is not set up in this process."}

  /:
    get: &page {summary: The dashboard, security: [], responses: {"200": {description: A page that holds no data., content: {text/html: {}}}}}
  /c/{channel}:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get: *page
  /c/{channel}/:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get: *page
  /assets/{file}:
    parameters: [{name: file, in: path, required: true, schema: {type: string}}]
    get: {summary: One of the dashboard's files, security: [], responses: {"200": {description: The file.}, default: *refusal}}
  /c/{channel}/dashboard:
    parameters: [{$ref: "#/components/parameters/channel"}]
    get: {summary: The dashboard's own WebSocket, x-scope: view, responses: *upgraded}

  /healthz:
    get: {summary: The process is alive, security: [], responses: {"200": {description: It is.}}}
  /readyz:
    get: {summary: Events can be stored and served, security: [], responses: {"200": {description: They can.}, "503": {description: The body says why not.}}}
  /metrics:
    get: {summary: Prometheus metrics, security: [], responses: {"200": {description: They name no channel., content: {text/plain: {}}}}}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, bearerFormat: JWT}
    cookie: {type: apiKey, in: cookie, name: scenerelay_token}
  parameters:
    channel: {name: channel, in: path, required: true, schema: {type: string, minLength: 1}, description: "Up to 200 bytes, percent-encoded."}
    run: {name: run, in: path, required: true, schema: {type: string}}
  responses:
    Answer:
      description: An answer.
      content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
    Refusal:
      description: 400, 401 (no valid token), 403 (outside its scope), 404, 413, 429 or 503. `error` says why.
      content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
  schemas:
    Event:
      type: object
      required: [type, timestamp]
      properties: {type: {type: string}, timestamp: {type: number}, runId: {type: string}}
    Batch:
      type: object
      required: [events]
      properties:
        events:
          type: array
          items:
            type: object
            required: [payload]
            properties: {seq: {type: integer, minimum: 0}, payload: {$ref: "#/components/schemas/Event"}}
    Answer:
      type: object
      required: [ok]
      properties:
        ok: {type: boolean}
        pending: {type: boolean}
        error: {type: string}
        refused:
          type: array
          items: {type: object, properties: {line: {type: integer}, index: {type: integer}, error: {type: string}}}
    Command:
      type: object
      required: [type]
      properties:
        type: {enum: ["run:stop", "run:pause", "run:resume", "run:replay"]}
        file: {type: string}
        team: {type: string}
    Result:
      type: object
      required: [ok]
      properties:
        ok: {type: boolean, description: The box's handler succeeded.}
        outcome: {enum: [handled, refused, no_owner, unknown]}
        reason: {type: string}
        error: {type: string}
    Box:
      type: object
      properties:
        channel: {type: string}
        claim: {type: string}
        name: {type: string}
        revision: {type: string}
        teams: {type: array, items: {type: string}}
        since: {type: string, format: date-time}
        connected: {type: boolean}
        released: {type: boolean}
    Status:
      enum: [running, paused, passed, failed, cancelled, abandoned]
    Run:
      type: object
      required: [id, mtime, status, pct, failing, flaky]
      properties:
        id: {type: string}
        began: {type: integer}
        mtime: {type: integer}
        status: {$ref: "#/components/schemas/Status"}
        pct: {type: integer}
        failing: {type: integer}
        flaky: {type: integer}
        revision: {type: string}
        partial: {type: boolean}
        missing: {type: integer}
    Report:
      $ref: "#/components/schemas/Run"
      properties:
        summary: {type: object, description: As in run:end.}
        scenes:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              file: {type: string}
              status: {type: string}
              verdict: {$ref: "#/components/schemas/Status"}
              duration: {type: number}
              error: {type: string}
              assertions: {type: array, items: {type: object}}
              timeline: {type: array, items: {type: object}}
    Tile:
      type: object
      properties:
        channel: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        pct: {type: integer}
        failing: {type: integer}
        flaky: {type: integer}
        updated: {type: integer}
        connected: {type: boolean}
        run: {$ref: "#/components/schemas/Run"}
        recent: {type: array, items: {type: object}}
        box: {$ref: "#/components/schemas/Box"}
