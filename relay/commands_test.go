package relay_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

// A handBox is a producer that someone wrote from the docs.
type handBox struct {
	t *testing.T
	*websocket.Conn
}

func dialUplink(t *testing.T, url, token, firstFrame string) handBox {
	t.Helper()
	b := handBox{t, testkit.Must(testkit.Must(client.New(url, token)).Dial(t.Context(), "/c/c/uplink"))}
	t.Cleanup(func() { _ = b.CloseNow() })
	b.say(firstFrame)
	return b
}

func (b handBox) say(frame string) {
	testkit.Must(0, b.Write(b.t.Context(), websocket.MessageText, []byte(frame)))
}

func (b handBox) hear(kind string) protocol.Control {
	b.t.Helper()
	for {
		_, data, err := b.Read(testkit.Context(b.t))
		if frame := testkit.Must(protocol.ParseControl(testkit.Must(data, err))); frame.Kind == kind {
			return frame
		} else if frame.Kind != protocol.KindHeartbeat {
			b.t.Fatalf("got %s, want the kind %s", data, kind)
		}
	}
}

func sendInBackground(t *testing.T, hub *fanout.Hub) <-chan protocol.Result {
	result := make(chan protocol.Result, 1)
	go func() {
		result <- hub.Send(t.Context(), fanout.Dispatch{Channel: "c", Command: protocol.Command{Type: protocol.CommandStop}})
	}()
	return result
}

func TestEveryDoorLeadsToTheOwnerAndViewersGetANotice(t *testing.T) {
	t.Parallel()
	metrics := prometheus.NewRegistry()
	r := testkit.StartRelay(t, relay.NodeOptions{Metrics: metrics, Hub: testkit.Hub(t, fanout.Options{Metrics: metrics})})
	got := make(chan protocol.Command, 1)
	for _, channel := range []string{"c", "default"} {
		t.Cleanup(testkit.Must(r.Hub.Own(testkit.Context(t), channel, protocol.Claim{}, func(_ context.Context, cmd protocol.Command) error {
			if got <- cmd; cmd.Type == protocol.CommandResume {
				return protocol.Refuse("words of its own", "not paused")
			}
			return nil
		})).Close)
	}
	viewers := []*testkit.Viewer{testkit.View(t, r.URL+"/c/c/events"), testkit.View(t, r.URL+"/c/c/ws")}
	const handled = `{"ok":true,"outcome":"handled"}`
	for _, c := range []struct {
		path, body, answer string
		want               protocol.Command
	}{
		{"/c/c/commands", `{"command":{"type":"run:stop"},"runId":"7"}`, handled, protocol.Command{Type: "run:stop", RunID: "7"}},
		{"/c/c/stop", ``, handled, protocol.Command{Type: "run:stop"}},
		{"/c/c/pause", `{}`, handled, protocol.Command{Type: "run:pause"}},
		{"/c/c/replay", ``, handled, protocol.Command{Type: "run:replay"}},
		{"/c/c/replay", "\uFEFF{\r\n\"file\":\"a\",\"team\":\"b\"}\r\n", handled, protocol.Command{Type: "run:replay", File: "a", Team: "b"}},
		{"/c/c/resume", ``, `{"ok":false,"outcome":"refused","reason":"words of its own","error":"not paused"}`, protocol.Command{Type: "run:resume"}},
		{"/commands", `{"type":"run:pause"}`, handled, protocol.Command{Type: "run:pause"}},
	} {
		if reply := testkit.Call(t, http.MethodPost, r.URL+c.path, c.body); reply.Status != http.StatusOK || reply.Body != c.answer {
			t.Fatalf("%s answered %d %s", c.path, reply.Status, reply.Body)
		}
		if cmd := <-got; cmd != c.want {
			t.Errorf("%s gave the owner %+v", c.path, cmd)
		}
		for _, v := range viewers {
			if c.path != "/commands" {
				if notice := v.Expect(t, protocol.KindNotice)[0].Data; !strings.Contains(notice, c.want.Type) || !strings.HasSuffix(notice, `"from":"local",`+c.answer[1:]) {
					t.Errorf("%s gave the notice %s", c.path, notice)
				}
			}
		}
	}
	for path, body := range map[string]string{"/c/c/commands": `{"type":"run:explode"}`, "/c/c/replay": `{"file":7}`, "/commands": ``} {
		if reply := testkit.Call(t, http.MethodPost, r.URL+path, body); reply.Status != http.StatusOK || !strings.Contains(reply.Body, `"reason":"invalid"`) || len(got) > 0 {
			t.Errorf("%s %s answered %d %s", path, body, reply.Status, reply.Body)
		}
	}
	testkit.Call(t, http.MethodPost, r.URL+"/c/unowned/stop", "")
	text := testkit.Call(t, http.MethodGet, r.URL+"/metrics", "").Body
	for _, want := range []string{`{outcome="handled",reason="",type="run:stop"} 2`, `{outcome="refused",reason="failed",type="run:resume"} 1`,
		`{outcome="no_owner",reason="unclaimed",type="run:stop"} 1`} {
		if !strings.Contains(text, "scenerelay_commands_total"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	late := testkit.View(t, r.URL+"/c/c/events?since=start")
	testkit.Store(t, r.Hub, "c", testkit.Run("r", 0, 1))
	late.Expect(t, testkit.Event("r", 0))
}

func TestABareClaimOwnsTheChannelUntilALaterOne(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	first := dialUplink(t, r.URL, "", `{"kind":"claim"}`)
	first.hear(protocol.KindClaimed)
	result := sendInBackground(t, r.Hub)
	first.say(`{"kind":"result","id":"` + first.hear(protocol.KindCommand).CommandID + `","ok":false,"error":"busy"}`)
	if got := <-result; got.Outcome != protocol.Refused || got.Error != "busy" {
		t.Errorf("the result is %+v", got)
	}

	second := dialUplink(t, r.URL, "", `{"kind":"claim"}`)
	first.hear(protocol.KindReplaced)
	first.say(testkit.Batch(testkit.Run("r", 0, 1)))
	first.hear(protocol.KindAck)
	second.hear(protocol.KindClaimed)
	testkit.Must(0, r.Hub.Release(testkit.Context(t), "c"))
	second.hear(protocol.KindReleased)
}

func TestACommandFollowsItsBoxToANewConnectionOnTheBoxsOwnClock(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	b := dialUplink(t, r.URL, "", `{"kind":"claim","claim":"mine","clock":9e12}`)
	b.hear(protocol.KindClaimed)
	result := sendInBackground(t, r.Hub)
	cmd := b.hear(protocol.KindCommand)
	if cmd.Deadline <= 9e12 || cmd.Deadline > 9e12+float64(testkit.Patience.Milliseconds()) || cmd.Timeout > 5000 {
		t.Errorf("the command is %+v", cmd)
	}
	_ = b.CloseNow()
	b = dialUplink(t, r.URL, "", `{"kind":"claim","claim":"mine","resume":true,"clock":9e12}`)
	for again := (protocol.Control{}); again.CommandID != cmd.CommandID; { // it may overtake "claimed"
		_, data, err := b.Read(testkit.Context(t))
		again = testkit.Must(protocol.ParseControl(testkit.Must(data, err)))
	}
	b.say(`{"kind":"result","id":"` + cmd.CommandID + `","ok":true}`)
	if got := <-result; !got.OK {
		t.Errorf("the result is %+v", got)
	}
}

func TestAnOwnerThatFallsSilentIsNoLongerConnected(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	line := testkit.NewLine(t, r.URL)
	dialUplink(t, line.URL, "", `{"kind":"claim"}`).hear(protocol.KindClaimed)
	line.Freeze(true)
	testkit.Eventually(t, "the box is gone", func() bool { return !testkit.Must(r.Hub.Owner(t.Context(), "c")).Connected })
}

func TestClaimsAndSocketCommandsNeedTheirScopes(t *testing.T) {
	t.Parallel()
	secret := testkit.SecretFile(t)
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret})
	owner := dialUplink(t, r.URL, testkit.Token(secret, "c", "box"), `{"kind":"claim","name":"ci"}`)
	owner.hear(protocol.KindClaimed)
	publisher := dialUplink(t, r.URL, testkit.Token(secret, "c", "publish,command"), `{"kind":"claim"}`)
	if refusal := publisher.hear(protocol.KindError); refusal.Reason != "forbidden" {
		t.Errorf("a publisher's claim gave %+v", refusal)
	}
	owner.say(`{"kind":"claim","name":"` + strings.Repeat("x", 201) + `"}`)
	owner.hear(protocol.KindError)

	viewer := func(scopes string) (*testkit.Viewer, handBox) {
		v := testkit.View(t, r.URL+"/t/"+testkit.Token(secret, "c", scopes)+"/c/c/ws")
		return v, handBox{t, v.Socket}
	}
	watcher, says := viewer("view")
	says.say(`{"kind":"command","id":7,"command":{"type":"run:stop"}}`)
	watcher.Until(t, `{"kind":"result","id":7,"ok":false,"outcome":"refused","reason":"forbidden"`)

	driver, says := viewer("view,command")
	says.say("{\"kind\":\"command\",\"id\":\"\xff\"}")
	driver.Until(t, "\"id\":\"\uFFFD\",\"ok\":false,\"outcome\":\"refused\",\"reason\":\"invalid\"")
	says.say(`{"type":"run:pause"}`)
	cmd := owner.hear(protocol.KindCommand)
	if cmd.Command.Type != protocol.CommandPause {
		t.Errorf("the owner got %+v", cmd)
	}
	owner.say(`{"kind":"result","id":"` + cmd.CommandID + `","ok":true}`)
	driver.Until(t, `{"kind":"result","ok":true,"outcome":"handled"}`)
	watcher.Until(t, `"from":"tester","ok":true`)

	testkit.Store(t, r.Hub, "private", testkit.Run("r", 0, 1))
	list := testkit.Call(t, http.MethodGet, r.URL+"/t/"+testkit.Token(secret, "c", "view")+"/api/boxes", "").Body
	if !strings.Contains(list, `"name":"ci"`) || strings.Contains(list, "private") {
		t.Errorf("the list is %s", list)
	}
}
