package relay_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

func receive(h http.Handler, path, body string) (status int, answer protocol.Answer) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	_ = json.Unmarshal(w.Body.Bytes(), &answer)
	return w.Code, answer
}

// currentRun is a sink that holds only the latest run.
type currentRun struct{ events []string }

func (s *currentRun) Clear() { s.events = nil }

func (s *currentRun) Write(_ context.Context, records []protocol.Record) error {
	s.events = append(s.events, testkit.Payloads(records)...)
	return nil
}

func TestTheReceiverAnswersAsScenetestsOwnDoes(t *testing.T) {
	receiver := relay.NewReceiver(relay.ReceiverOptions{})
	for line := range bytes.Lines(testkit.Must(os.ReadFile(testkit.Root("protocol", "testdata", "conformance.jsonl")))) {
		var want struct {
			Why, Input string
			Shaped     bool
			CommandsOK bool `json:"commands_ok"`
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		if status, answer := receive(receiver, "/commands", want.Input); status != http.StatusOK || answer.OK != want.CommandsOK {
			t.Errorf("/commands, %s: %d %+v", want.Why, status, answer)
		}
		isBatch := strings.Contains(want.Why, "report-url batch")
		if status, answer := receive(receiver, "/events", want.Input); !isBatch && (status != http.StatusOK || answer.OK != want.Shaped) {
			t.Errorf("/events, %s: %d %+v", want.Why, status, answer)
		}
	}
}

func TestSinksAreClearedBeforeEachRunButTheFileIsNot(t *testing.T) {
	path, current := filepath.Join(t.TempDir(), "new", "folder", "events.jsonl"), &currentRun{}
	receiver := relay.NewReceiver(relay.ReceiverOptions{Sinks: []relay.Sink{current, relay.NewJSONLSink(path)}})
	records := slices.Concat(testkit.Run("a", 0, 2), testkit.Run("b", 0, 2))
	receive(receiver, "/events", testkit.Event("a", 0))
	receive(receiver, "/events", testkit.Batch(records[1:]))
	if want := testkit.Payloads(records[2:]); !slices.Equal(current.events, want) {
		t.Errorf("the sink holds %q", current.events)
	}
	if got := string(testkit.Must(os.ReadFile(path))); got != strings.Join(testkit.Payloads(records), "\n")+"\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestTheFileSinkStartsANewLineAfterATornOne(t *testing.T) {
	path := testkit.WriteFile(t, "events.jsonl", `{"type":`)
	if err := relay.NewJSONLSink(path).Write(t.Context(), testkit.Run("r", 0, 1)); err != nil {
		t.Fatal(err)
	}
	if got := string(testkit.Must(os.ReadFile(path))); got != "{\"type\":\n"+testkit.Event("r", 0)+"\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestFailuresAndPanicsAreAnsweredAndSpareOtherSinks(t *testing.T) {
	for name, fault := range map[string]func() error{"error": func() error { return errors.New("no") }, "panic": func() error { panic("no") }} {
		healthy := &currentRun{}
		receiver := relay.NewReceiver(relay.ReceiverOptions{
			Sinks:     []relay.Sink{relay.SinkFunc(func(context.Context, []protocol.Record) error { return fault() }), healthy},
			OnCommand: func(context.Context, protocol.Command) error { return fault() },
			Logger:    testkit.Quiet,
		})
		for _, c := range []struct {
			path, body string
			status     int
		}{
			{"/commands", `{"type":"run:stop"}`, http.StatusOK},
			{"/events", testkit.Event("r", 0), http.StatusOK},
			{"/events", testkit.Batch(testkit.Run("r", 1, 2)), http.StatusServiceUnavailable},
		} {
			if status, answer := receive(receiver, c.path, c.body); status != c.status || answer.OK || answer.Error == "" {
				t.Errorf("%s at %s: %d %+v", name, c.path, status, answer)
			}
		}
		if len(healthy.events) != 2 {
			t.Errorf("%s: the other sink got %q", name, healthy.events)
		}
	}
}

func TestTheReceiverMountsUnderAnyPrefix(t *testing.T) {
	var got []protocol.Command
	receiver := relay.NewReceiver(relay.ReceiverOptions{OnCommand: func(_ context.Context, c protocol.Command) error {
		got = append(got, c)
		return nil
	}})
	plain, stripped, mounted := http.NewServeMux(), http.NewServeMux(), chi.NewRouter()
	plain.Handle("/a/b/", receiver)
	stripped.Handle("/a/b/", http.StripPrefix("/a/b", receiver))
	mounted.Mount("/a/{x}", receiver)
	for _, server := range []http.Handler{plain, stripped, mounted} {
		receive(server, "/a/b/commands", `{"command":{"type":"run:replay","team":"é"},"runId":"7"}`)
		if status, _ := receive(server, "/a/b/other", "{}"); status != http.StatusNotFound {
			t.Errorf("another path gave %d", status)
		}
	}
	if !slices.Equal(got, slices.Repeat([]protocol.Command{{Type: protocol.CommandReplay, Team: "é", RunID: "7"}}, 3)) {
		t.Errorf("got %+v", got)
	}
}
