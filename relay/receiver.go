// Package relay takes scenetest's events and commands over HTTP.
//
// A [Receiver] is the core: two routes that hand events to sinks and commands
// to a handler. It mounts in any Go server. A [Node] is a whole relay: it mounts
// a receiver on each channel of a fanout.Hub, and adds the routes for viewers,
// boxes and dashboards.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/scenerelay/scenerelay/protocol"
)

// ErrPending is what a sink returns when it holds the events and will go on
// trying to store them, but cannot yet confirm that it has.
var ErrPending = errors.New("the events are not yet stored")

// A Sink takes events, in order. A receiver calls it once for each request, and
// so from many goroutines.
type Sink interface {
	// Write returns nil once the records are stored. It may keep them, but must
	// not modify them.
	Write(ctx context.Context, records []protocol.Record) error
}

// A Clearer is a sink that holds only the current run. It is cleared before
// each run:start.
type Clearer interface {
	Sink
	Clear()
}

// SinkFunc makes a function a Sink.
type SinkFunc func(ctx context.Context, records []protocol.Record) error

// Write calls f.
func (f SinkFunc) Write(ctx context.Context, records []protocol.Record) error { return f(ctx, records) }

// ReceiverOptions configure a receiver. The zero value accepts and discards.
type ReceiverOptions struct {
	// Sinks each get every event, even if another fails.
	Sinks []Sink
	// OnCommand, if set, is called with each valid command. Its error or panic
	// becomes {"ok":false}.
	OnCommand protocol.CommandHandler
	// Logger gets panics. The default is slog.Default().
	Logger *slog.Logger
}

// A Receiver serves POST /events and POST /commands under any prefix. It checks
// no credentials: guard it as you would any other handler.
type Receiver struct {
	opts   ReceiverOptions
	router chi.Router
	// outcomes adds the outcome and reason to the answer to a command.
	outcomes bool
}

// NewReceiver returns a receiver.
func NewReceiver(o ReceiverOptions) *Receiver {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	rc := &Receiver{opts: o, router: chi.NewRouter()}
	rc.router.Post("/events", rc.events)
	rc.router.Post("/commands", rc.commands)
	return rc
}

// ServeHTTP routes by the last segment of the path, so the prefix need not be stripped.
func (rc *Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := chi.NewRouteContext()
	route.RoutePath, route.Routes = "/"+path.Base(r.URL.Path), rc.router
	rc.router.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, route)))
}

// allStored is the usual answer, encoded once.
var allStored, _ = protocol.Marshal(protocol.Answer{OK: true})

// events answers a bare event or an unreadable body with 200, as scenetest's own
// receiver does, and a batch with a true status, which is all that the CLI reports.
func (rc *Receiver) events(w http.ResponseWriter, r *http.Request) {
	lines := isNDJSON(r)
	batch, bare, err := readEvents(r, lines)
	if err != nil {
		answerUnreadable(w, r, err)
		return
	}
	status, answer := http.StatusOK, protocol.Answer{OK: true}
	switch err := rc.store(r.Context(), batch.Records); {
	case err == nil && batch.RefusedCount == 0:
		w.Header()["Content-Type"] = jsonType
		_, _ = w.Write(allStored) // the client may have gone
		return
	case errors.Is(err, ErrPending):
		status, answer.Pending = http.StatusAccepted, true
	case err != nil:
		status, answer = count(r, err).status, protocol.Answer{Error: err.Error()}
	}
	if batch.RefusedCount > 0 {
		if answer.Refused = batch.Refused; answer.OK {
			err := fmt.Errorf("%w: %d refused and %d kept; the first is %s", errBadEvents, batch.RefusedCount, len(batch.Records), batch.Refused[0])
			status, answer.OK, answer.Error = count(r, err).status, false, err.Error()
		}
	}
	if bare && status != http.StatusRequestEntityTooLarge {
		status = http.StatusOK
	}
	writeJSON(w, status, answer)
}

func isNDJSON(r *http.Request) bool {
	header := r.Header.Get("Content-Type")
	if header == "application/json" {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(header)
	return strings.HasSuffix(mediaType, "ndjson") || strings.HasSuffix(mediaType, "jsonl") || strings.HasSuffix(mediaType, "jsonlines")
}

func readEvents(r *http.Request, lines bool) (batch protocol.Batch, bare bool, err error) {
	body, err := readBody(r, protocol.MaxBodyBytes)
	if err != nil {
		return batch, false, err
	}
	if lines {
		batch, _ = new(protocol.Lines).Parse(body, true)
		return batch, false, nil
	}
	return protocol.ParseBody(body)
}

// store gives records to every sink, and returns the worst outcome.
func (rc *Receiver) store(ctx context.Context, records []protocol.Record) error {
	var pending, failed error
	for len(records) > 0 {
		n := rc.span(records)
		for _, sink := range rc.opts.Sinks {
			if clearer, ok := sink.(Clearer); ok && records[0].Start {
				failed = errors.Join(failed, rc.contain(func() error { clearer.Clear(); return nil }))
			}
		}
		for _, sink := range rc.opts.Sinks {
			if err := rc.contain(func() error { return sink.Write(ctx, records[:n]) }); errors.Is(err, ErrPending) {
				pending = err
			} else {
				failed = errors.Join(failed, err)
			}
		}
		records = records[n:]
	}
	return cmp.Or(failed, pending)
}

// span is how many records can be written before a sink must be cleared.
func (rc *Receiver) span(records []protocol.Record) int {
	for _, sink := range rc.opts.Sinks {
		if _, ok := sink.(Clearer); ok {
			for i := 1; i < len(records); i++ {
				if records[i].Start {
					return i
				}
			}
			break
		}
	}
	return len(records)
}

// maxCommandBytes leaves room for any real file and team name.
const maxCommandBytes = 32 << 10

func (rc *Receiver) commands(w http.ResponseWriter, r *http.Request) {
	rc.command(w, r, protocol.ParseCommandBody)
}

// command hands the handler what parse makes of the body.
func (rc *Receiver) command(w http.ResponseWriter, r *http.Request, parse func([]byte) (protocol.Command, error)) {
	body, err := readBody(r, maxCommandBytes)
	var cmd protocol.Command
	if err == nil {
		if cmd, err = parse(body); err != nil {
			count(r, errBadRequest)
			rc.answerCommand(w, protocol.Refuse(protocol.ReasonInvalid, "%v", err))
			return
		}
	}
	if err != nil {
		answerUnreadable(w, r, err)
		return
	}
	if rc.opts.OnCommand != nil {
		err = rc.contain(func() error { return rc.opts.OnCommand(r.Context(), cmd) })
	}
	rc.answerCommand(w, err)
}

func (rc *Receiver) answerCommand(w http.ResponseWriter, err error) {
	result := protocol.ResultOf(err)
	if !rc.outcomes {
		result.Outcome, result.Reason = "", ""
	}
	writeJSON(w, http.StatusOK, result)
}

// contain turns a panic in a user's code into an error.
func (rc *Receiver) contain(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			rc.opts.Logger.Error("a sink or command handler panicked", "panic", cause)
			err = errors.New("the handler panicked")
		}
	}()
	return call()
}
