package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/relay"
)

func TestSendKeepsUpWithAPipeAndLeavesItWhenAsked(t *testing.T) {
	c := testkit.Must(New(testkit.StartRelay(t, relay.NodeOptions{}).URL, ""))
	lines, producer := io.Pipe()
	defer context.AfterFunc(testkit.Context(t), func() { producer.Close() })()
	defer producer.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	write := func(n int) { go fmt.Fprintln(producer, testkit.Event("r", n)) }
	write(0)
	err := c.Send(ctx, Send{Channel: "c", Lines: lines, Stored: func(total int) {
		if total < 3 {
			write(total)
		} else {
			interrupt()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Send returned %v, want an interruption after three events", err)
	}
}

func TestSendLosesNothingWhereAFileIsCutIntoPieces(t *testing.T) {
	c := testkit.Must(New(testkit.StartRelay(t, relay.NodeOptions{}).URL, ""))
	events, stored := testkit.Payloads(testkit.Run("r", 0, 3*readBytes/100)), 0
	err := c.Send(t.Context(), Send{Channel: "c", Lines: strings.NewReader(strings.Join(events, "\n")), Stored: func(total int) { stored = total }})
	if err != nil || stored != len(events) {
		t.Errorf("%d of %d events were stored: %v", stored, len(events), err)
	}
}

func TestAFrozenRelayIsLeftForTheNext(t *testing.T) {
	r := testkit.StartRelay(t, relay.NodeOptions{})
	line := testkit.NewLine(t, r.URL)
	line.Freeze(true)
	c := testkit.Must(New(line.URL+","+r.URL, ""))
	if c.http.Timeout == 0 {
		t.Fatal("a client waits for ever")
	}
	c.http.Timeout = 200 * time.Millisecond
	testkit.Eventually(t, "the second relay answers", func() bool { return c.Do(t.Context(), http.MethodGet, "/healthz", nil, nil) == nil })
}

func TestAProxyThatPassesNoUpgradesIsNamed(t *testing.T) {
	node := testkit.StartRelay(t, relay.NodeOptions{}).Node
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Upgrade")
		node.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	if _, err := testkit.Must(New(proxy.URL, "")).Dial(t.Context(), ChannelPath("c", "/ws")); err == nil || !strings.Contains(err.Error(), "must pass upgrades") {
		t.Errorf("the error is %v", err)
	}
}
