package fanout_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

// A reader takes a viewer's blocks apart.
type reader struct {
	*fanout.Viewer
	pending []testkit.Message
}

func watch(t testing.TB, hub *fanout.Hub, channel string, from fanout.From) *reader {
	t.Helper()
	v := testkit.Must(hub.Watch(testkit.Context(t), channel, from))
	t.Cleanup(v.Close)
	return &reader{Viewer: v}
}

func messagesOf(b *fanout.Block) (messages []testkit.Message) {
	if b.Kind != protocol.KindEvents {
		return []testkit.Message{{Kind: b.Kind, Data: string(b.Frame)}}
	}
	for cursor, payload := range b.Events() {
		messages = append(messages, testkit.Message{ID: string(cursor), Data: string(payload)})
	}
	return messages
}

func (r *reader) take(t testing.TB, n int) []testkit.Message {
	t.Helper()
	for ctx := testkit.Context(t); len(r.pending) < n; {
		b, err := r.Next(ctx)
		if err != nil {
			t.Fatalf("after %d of %d messages: %v", len(r.pending), n, err)
		}
		r.pending = append(r.pending, messagesOf(b)...)
	}
	taken := r.pending[:n]
	r.pending = r.pending[n:]
	return taken
}

// expect takes one message for each of want: an event's text, or another frame's kind.
func (r *reader) expect(t testing.TB, want ...[]string) []testkit.Message {
	t.Helper()
	all := slices.Concat(want...)
	return testkit.Match(t, r.take(t, len(all)), all)
}

func (r *reader) expectNoMore(t testing.TB) {
	t.Helper()
	if b := testkit.Must(r.Poll(testkit.Context(t))); b != nil {
		r.pending = append(r.pending, messagesOf(b)...)
	}
	if len(r.pending) > 0 {
		t.Fatalf("got %q as well", r.pending)
	}
}

// expectLog checks all that is kept of a channel.
func expectLog(t testing.TB, hub *fanout.Hub, channel string, want ...[]string) {
	t.Helper()
	r := watch(t, hub, channel, fanout.From{Since: fanout.SinceStart})
	r.expect(t, want...)
	r.expectNoMore(t)
	r.Close()
}

// expectRun checks all that is kept of a run.
func expectRun(t testing.TB, hub *fanout.Hub, channel, run string, want ...[]string) {
	t.Helper()
	var got []string
	for e, err := range hub.ReadRun(testkit.Context(t), channel, run, 0) {
		for event := range testkit.Must(e, err).Events() {
			got = append(got, string(event))
		}
	}
	if !slices.Equal(got, slices.Concat(want...)) {
		t.Fatalf("run %s of %s holds %q, want %q", run, channel, got, want)
	}
}

func events(run string, from, to int) []string { return testkit.Payloads(testkit.Run(run, from, to)) }

func one(text string) []string { return []string{text} }

func record(event string, seq int64) []protocol.Record {
	return []protocol.Record{testkit.Must(protocol.NewRecord([]byte(event), seq))}
}

func isLive(subject string) bool { return strings.HasPrefix(subject, "scenetest.events.") }

func isAck(body []byte) bool { return bytes.HasPrefix(body, []byte(`{"stream":"SCENETEST"`)) }
