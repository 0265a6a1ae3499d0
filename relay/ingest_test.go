package relay_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"golang.org/x/text/encoding/unicode"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

const ndjson = "application/x-ndjson"

func madeUp(run string, from, to int) []string { return testkit.Payloads(testkit.Run(run, from, to)) }

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func padded(size int) string {
	return fmt.Sprintf(`{"type":"pad","timestamp":1,"runId":"r","x":"%s"}`, strings.Repeat("x", size))
}

func expectExport(t *testing.T, channelURL, run string, want []string) {
	t.Helper()
	reply := testkit.Call(t, http.MethodGet, channelURL+"/runs/"+url.PathEscape(run)+"/events.jsonl", "")
	if reply.Body != strings.Join(want, "\n")+"\n" {
		t.Errorf("the export of %s is %d %.300q", channelURL, reply.Status, reply.Body)
	}
}

func TestBodiesAsPeopleSendThemGiveTheSameEvents(t *testing.T) {
	t.Parallel()
	r, want := testkit.StartRelay(t, relay.NodeOptions{}), madeUp("r", 0, 3)
	lines, batch := strings.Join(want, "\n"), testkit.Batch(testkit.Run("r", 0, 3))
	pretty := strings.NewReplacer(`{"`, "{\r\n  \"", `,"`, ",\r\n\r\n  \"").Replace
	for name, c := range map[string][]string{
		"batch as a form":  {batch, "Content-Type", "application/x-www-form-urlencoded"},
		"batch with a BOM": {"\uFEFF" + batch},
		"batch, pretty":    {pretty(batch)},
		"batch, gzip":      {gzipped(batch), "Content-Encoding", "gzip"},
		"lines":            {lines + "\n", "Content-Type", ndjson + "; charset=utf-8"},
		"lines, Windows":   {"\uFEFF" + strings.ReplaceAll(lines, "\n", "\r\n\r\n"), "Content-Type", ndjson},
		"lines, UTF-16":    {testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)), "Content-Type", ndjson},
		"lines, pretty":    {pretty(lines), "Content-Type", ndjson},
		"lines, gzip":      {gzipped("\uFEFF" + lines), "Content-Type", ndjson, "Content-Encoding", "gzip"},
	} {
		channel := r.URL + "/c/" + url.PathEscape(name)
		testkit.Post(t, channel+"/events", c[0], c[1:]...)
		expectExport(t, channel, "r", want)
	}
}

func TestNamesInAnyScriptStayApart(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	names := []string{"a/b", "a%2Fb", "a.b", "a b", "a+b", "*", ">", "..", "注文 #1?", "=", "100%", "A/B"}
	for _, name := range names {
		testkit.Post(t, r.URL+"/c/"+url.PathEscape(name)+"/events", testkit.Event(name, 0))
	}
	for _, name := range names {
		channel := r.URL + "/c/" + url.PathEscape(name)
		expectExport(t, channel, name, madeUp(name, 0, 1))
		testkit.View(t, channel+"/events?since=start").Expect(t, testkit.Event(name, 0))
		testkit.View(t, channel+"/ws?run="+url.QueryEscape(name)).Expect(t, testkit.Event(name, 0))
	}
	testkit.Post(t, r.URL+"/events", testkit.Event("r", 0))
	expectExport(t, r.URL+"/c/default", "r", madeUp("r", 0, 1))
}

func TestBadInputIsNamedAndTheRestIsKept(t *testing.T) {
	t.Parallel()
	r, good := testkit.StartRelay(t, relay.NodeOptions{}), testkit.Event("r", 0)
	huge := padded(protocol.MaxEventBytes)
	for _, c := range []struct {
		channel, body string
		headers       []string
		status        int
		says          string
		kept          bool
	}{
		{"empty", "", nil, 200, "not a JSON object", false},
		{"garbage", "{nope", nil, 200, "invalid character", false},
		{"unshaped", `{"type":"a"}`, nil, 200, "timestamp", false},
		{"not-gzip", good, []string{"Content-Encoding", "gzip"}, 200, "not gzip", false},
		{"item", `{"events":[{"seq":0,"payload":` + good + `},{"payload":{"type":1}}]}`, nil, 422, "event 1", true},
		{"line", good + "\n\noops\n", []string{"Content-Type", ndjson}, 422, "line 3", true},
		{"big-item", huge + "\n" + good, []string{"Content-Type", ndjson}, 422, "512 KiB", true},
		{"big-event", huge, nil, 413, "512 KiB", false},
		{"bomb", gzipped(strings.Repeat(" ", protocol.MaxBodyBytes+1)), []string{"Content-Encoding", "gzip"}, 413, "16 MiB", false},
		{"%00", good, nil, 400, "control character", false},
		{strings.Repeat("x", 201), good, nil, 400, "200", false},
		{"a/b", good, nil, 404, "%2F", false},
		{"a#b", good, nil, 405, "%23", false},
	} {
		reply := testkit.Call(t, http.MethodPost, r.URL+"/c/"+c.channel+"/events", c.body, c.headers...)
		if reply.Status != c.status || reply.OK || !strings.Contains(reply.Error, c.says) {
			t.Errorf("%s: got %d %.300s", c.channel, reply.Status, reply.Body)
		}
		if export := testkit.Call(t, http.MethodGet, r.URL+"/c/"+c.channel+"/runs/r/events.jsonl", ""); (export.Body == good+"\n") != c.kept {
			t.Errorf("%s: the export is %.300s", c.channel, export.Body)
		}
	}
}

func TestDuringAnOutageEventsArePendingUpToALimitAndThenStoredInOrder(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), testkit.SteadyAddress()
	server := testkit.NATSAt(t, dir, address)
	r := testkit.StartRelay(t, relay.NodeOptions{Hub: testkit.Hub(t, fanout.Options{URL: address}), Limits: relay.Limits{BufferedBytes: 4 << 20}})
	viewer := testkit.View(t, r.URL+"/c/c/events")
	_ = server.Close()

	post := func(channel, body string, status int, pending bool) testkit.Reply {
		t.Helper()
		reply := testkit.Call(t, http.MethodPost, r.URL+"/c/"+channel+"/events", body)
		if reply.Status != status || reply.OK != pending || reply.Pending != pending {
			t.Fatalf("got %d %s", reply.Status, reply.Body)
		}
		return reply
	}
	post("c", testkit.Event("r", 0), http.StatusOK, true)
	big := `{"events":[` + padded(300<<10) + "," + padded(300<<10) + `]}`
	post("hog", big, http.StatusAccepted, true)
	if reply := post("hog", big, http.StatusServiceUnavailable, false); !strings.Contains(reply.Error, "channel has reached its limit of 1.0 MiB") {
		t.Errorf("got %s", reply.Body)
	}
	post("c", `{"events":[`+testkit.Event("r", 1)+`]}`, http.StatusAccepted, true)
	if reply := testkit.Call(t, http.MethodGet, r.URL+"/readyz", ""); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("/readyz gave %d", reply.Status)
	}
	if reply := testkit.Call(t, http.MethodGet, r.URL+"/c/c/events", ""); reply.Status != http.StatusOK || !strings.Contains(reply.Body, "retry: ") {
		t.Errorf("a new viewer got %d %s", reply.Status, reply.Body)
	}

	testkit.NATSAt(t, dir, address)
	viewer.Expect(t, madeUp("r", 0, 2)...)
	testkit.Eventually(t, "the channel's share is free again", func() bool { return testkit.Call(t, http.MethodPost, r.URL+"/c/hog/events", big).OK })
}

func TestAnUplinkAcknowledgesEachFrameInOrder(t *testing.T) {
	t.Parallel()
	r, ctx := testkit.StartRelay(t, relay.NodeOptions{}), testkit.Context(t)
	conn, _, err := websocket.Dial(ctx, r.URL+"/c/c/uplink", nil) //nolint:bodyclose // Dial does
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow() //nolint:errcheck // the relay closes first
	exchange := func(frames []string, replies ...string) {
		t.Helper()
		for _, frame := range frames {
			if err := conn.Write(ctx, websocket.MessageText, []byte(frame)); err != nil {
				t.Fatal(err)
			}
		}
		for _, want := range replies {
			_, got, err := conn.Read(ctx)
			for strings.Contains(string(got), protocol.KindHeartbeat) {
				_, got, err = conn.Read(ctx)
			}
			if !strings.Contains(string(got), want) {
				t.Fatalf("got %s, %v; want %s", got, err, want)
			}
		}
	}
	exchange([]string{testkit.Batch(testkit.Run("r", 0, 900)), testkit.Batch(testkit.Run("r", 899, 902)), `{"kind":"events","events":[7]}`},
		`{"kind":"ack","count":900}`, `{"kind":"ack","count":3}`, `{"kind":"ack","count":0,"refused":[{"index":0,`)
	expectExport(t, r.URL+"/c/c", "r", madeUp("r", 0, 902))
	exchange([]string{"nonsense", `{"kind":"events"}`}, `"kind":"error"`, `must be an array`)
	exchange([]string{strings.Repeat(" ", protocol.MaxBodyBytes+1)}, "limit of 16 MiB")
}
