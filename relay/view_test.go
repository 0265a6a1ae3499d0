package relay_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

func eachTransport(t *testing.T, o relay.NodeOptions, test func(t *testing.T, r *testkit.Relay, view string)) {
	t.Parallel()
	for _, transport := range testkit.Transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			r := testkit.StartRelay(t, o)
			test(t, r, r.URL+"/c/c/"+transport)
		})
	}
}

func TestLineBreaksAndBrokenTextArriveAsOneEqualEvent(t *testing.T) {
	eachTransport(t, relay.NodeOptions{}, func(t *testing.T, r *testkit.Relay, view string) {
		v := testkit.View(t, view)
		testkit.Post(t, r.URL+"/c/c/events", "{\r\n\"type\":\"new:kind\",\r\r\"timestamp\":1,\n\n\"runId\":\"r\",\"x\":\"a\\n\\ndata: b\xff\u2028\"\n}\n")
		v.Expect(t, "{\"type\":\"new:kind\",\"timestamp\":1,\"runId\":\"r\",\"x\":\"a\\n\\ndata: b\uFFFD\u2028\"}")
	})
}

func TestAViewerResumesAndAnUnknownCursorGetsAReset(t *testing.T) {
	eachTransport(t, relay.NodeOptions{}, func(t *testing.T, r *testkit.Relay, view string) {
		for _, run := range []string{"trimmed", "old", "current"} {
			testkit.Store(t, r.Hub, "c", testkit.Run(run, 0, 3))
		}
		all := testkit.View(t, view+"?since=start").Take(t, 9)
		testkit.View(t, view+"?since="+all[4].ID).Expect(t, append(madeUp("old", 2, 3), madeUp("current", 0, 3)...)...)
		testkit.View(t, view+"?since=start", "Last-Event-ID", all[6].ID).Expect(t, madeUp("current", 1, 3)...)

		if reply := testkit.Call(t, http.MethodDelete, r.URL+"/c/c/runs/trimmed", ""); !reply.OK {
			t.Fatal(reply.Body)
		}
		for _, cursor := range []string{"garbage", "7", "%00", all[0].ID, "zzzz-1", all[8].ID + "0", all[8].ID + ".3"} {
			testkit.View(t, view+"?since="+cursor).Expect(t, append([]string{protocol.KindReset}, madeUp("current", 0, 3)...)...)
		}
		testkit.View(t, view+"?since=start").Expect(t, append([]string{protocol.KindCut}, madeUp("old", 0, 3)...)...)
		for _, method := range []string{http.MethodGet, http.MethodDelete} {
			path := map[string]string{http.MethodGet: "/events.jsonl"}[method]
			if reply := testkit.Call(t, method, r.URL+"/c/c/runs/trimmed"+path, ""); reply.Status != http.StatusNotFound {
				t.Errorf("%s of a deleted run gave %d", method, reply.Status)
			}
		}
	})
}

func TestHistoryMeetsLiveForViewersThatJoinInMidRun(t *testing.T) {
	t.Parallel()
	const viewers, perViewer = 200, 50
	r, want := testkit.StartRelay(t, relay.NodeOptions{}), madeUp("r", 0, viewers*perViewer)
	var wg sync.WaitGroup
	for i := range viewers {
		// Most are plain SSE viewers, which cost the race detector least.
		transport, coding := "events", "identity"
		switch i % 20 {
		case 0:
			transport = "ws"
		case 10:
			coding = "" // the client then asks for gzip
		}
		wg.Go(func() {
			// A relay that is too busy to place a viewer tells it to come back.
			for n, began := 0, time.Now(); n == 0 && !t.Failed(); {
				var err error
				if n, err = readInOrder(t, r.URL+"/c/c/"+transport, coding, want); err != nil && (n > 0 || time.Since(began) > testkit.Patience) {
					t.Errorf("viewer %d, event %d: %v", i, n, err)
				}
			}
		})
		testkit.Post(t, r.URL+"/c/c/events", testkit.Batch(testkit.Run("r", i*perViewer, (i+1)*perViewer)))
	}
	wg.Wait()
}

// readInOrder returns how many of want a new viewer got before anything else.
func readInOrder(t *testing.T, url, coding string, want []string) (n int, _ error) {
	v, err := testkit.OpenViewer(testkit.HTTP, testkit.Request(t, http.MethodGet, url, "", "Accept-Encoding", coding))
	if err != nil {
		return 0, err
	}
	defer v.Close()
	for n < len(want) {
		switch m, err := v.Read(); {
		case err != nil || m.Kind == protocol.KindBye:
			return n, errors.Join(err, errors.New(m.Data))
		case m.Data == want[n]:
			n++
		case m.Kind != protocol.KindHeartbeat:
			t.Errorf("got %q in place of event %d", m, n)
			return n, nil
		}
	}
	return n, nil
}

func TestAQuietStreamHasHeartbeats(t *testing.T) {
	eachTransport(t, relay.NodeOptions{Heartbeat: 10 * time.Millisecond}, func(t *testing.T, _ *testkit.Relay, view string) {
		if m, err := testkit.View(t, view).Read(); m.Kind != protocol.KindHeartbeat {
			t.Fatalf("got %q, %v", m, err)
		}
	})
}

// Go's client asks for gzip by itself, and then hides that it got it.
func TestTheCompressorHoldsNothingBack(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{Heartbeat: time.Hour})
	for accept, want := range map[string]string{"br, GZIP": "gzip", "gzip;q=0, br": "", "identity": ""} {
		if got := testkit.View(t, r.URL+"/c/c/events", "Accept-Encoding", accept).Header.Get("Content-Encoding"); got != want {
			t.Errorf("Accept-Encoding %q gave %q", accept, got)
		}
	}
	v := testkit.View(t, r.URL+"/c/c/events")
	for _, span := range [][2]int{{0, 1}, {1, 5000}, {5000, 5001}} { // stored, compressed and stored blocks
		testkit.Store(t, r.Hub, "c", testkit.Run("r", span[0], span[1]))
		v.Expect(t, madeUp("r", span[0], span[1])...)
	}
}

func TestPongsAndHeartbeatsNeverSplitAMessage(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{Heartbeat: 5 * time.Millisecond})
	v := testkit.View(t, r.URL+"/c/c/ws")
	var wg sync.WaitGroup
	defer wg.Wait()
	defer v.Close()
	wg.Go(func() {
		for i := 0; i < 500 && v.Socket.Ping(t.Context()) == nil; i++ {
		}
	})
	records := slices.Repeat([]protocol.Record{testkit.Must(protocol.NewRecord([]byte(padded(400<<10)), protocol.NoSeq))}, 16)
	testkit.Must(r.Hub.Append("c", records))
	for _, event := range testkit.Payloads(records) {
		v.Expect(t, event)
	}
}

func TestAWebSocketClientsDefaultReadLimitIsEnough(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	testkit.Store(t, r.Hub, "c", testkit.Run("r", 0, 5000))
	v := testkit.View(t, r.URL+"/c/c/ws")
	v.Socket.SetReadLimit(32 << 10)
	v.Expect(t, madeUp("r", 0, 5000)...)
	if err := v.Socket.Close(websocket.StatusNormalClosure, ""); err != nil {
		t.Errorf("the closing handshake failed: %v", err)
	}
}

func TestStreamsWorkOverTLSAndHTTP2AndEndWithAReason(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	server := httptest.NewUnstartedServer(r.Node)
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	http1 := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}

	testkit.Store(t, r.Hub, "c", testkit.Run("r", 0, 2))
	viewers := []*testkit.Viewer{testkit.View(t, r.URL+"/c/c/events"), testkit.View(t, r.URL+"/c/c/ws")}
	for _, c := range []struct {
		client    *http.Client
		transport string
	}{{server.Client(), "events"}, {http1, "events"}, {http1, "ws"}} {
		v := testkit.Must(testkit.OpenViewer(c.client, testkit.Request(t, http.MethodGet, server.URL+"/c/c/"+c.transport, "")))
		defer v.Close()
		viewers = append(viewers, v)
	}
	testkit.Store(t, r.Hub, "c", testkit.Run("r", 2, 4))
	for _, v := range viewers {
		v.Expect(t, madeUp("r", 0, 4)...)
	}
	r.Node.Drain()
	for i, v := range viewers {
		if m := v.Expect(t, protocol.KindBye)[0]; !strings.Contains(m.Data, `"reason":"draining"`) {
			t.Errorf("viewer %d got %s", i, m.Data)
		}
	}
	if reply := testkit.Call(t, http.MethodGet, r.URL+"/c/c/events", ""); reply.Status != http.StatusOK || !strings.Contains(reply.Body, "retry: ") {
		t.Errorf("while draining, a new viewer got %d %s", reply.Status, reply.Body)
	}
}

func TestConnectionsAreCappedByChannelTokenAndRelay(t *testing.T) {
	t.Parallel()
	secret := testkit.SecretFile(t)
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret, Limits: relay.Limits{Connections: 8}})
	url := func(token, channel string) string { return fmt.Sprintf("%s/t/%s/c/%s/events", r.URL, token, channel) }
	fresh := func() string { return testkit.Token(secret, "*", "view") }
	refused := func(url, limit string) {
		t.Helper()
		if reply := testkit.Call(t, http.MethodGet, url, ""); reply.Status != http.StatusTooManyRequests || !strings.Contains(reply.Error, limit) {
			t.Fatalf("got %d %s", reply.Status, reply.Body)
		}
	}
	greedy := fresh()
	first := testkit.View(t, url(greedy, "a"))
	testkit.View(t, url(greedy, "a"))
	refused(url(greedy, "b"), "token has reached its limit of 2 ")
	testkit.View(t, url(fresh(), "a"))
	testkit.View(t, url(fresh(), "a"))
	refused(url(fresh(), "a"), "channel has reached its limit of 4 ")
	for range 4 {
		testkit.View(t, url(fresh(), "b"))
	}
	refused(url(fresh(), "c"), "relay has reached its limit of 8 ")
	first.Close()
	testkit.Eventually(t, "a place is free", func() bool {
		v, err := testkit.OpenViewer(testkit.HTTP, testkit.Request(t, http.MethodGet, url(greedy, "a"), ""))
		if err == nil {
			v.Close()
		}
		return err == nil
	})
}
