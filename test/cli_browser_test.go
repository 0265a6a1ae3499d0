//go:build browser

package test

import (
	"slices"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func TestRealCLIReportsStraightToARelay(t *testing.T) {
	shop := testkit.StartShop(t)
	_, url := testkit.Serve(t, t.TempDir())
	sse, socket := testkit.View(t, url+"/c/shop/events"), testkit.View(t, url+"/c/shop/ws")
	if status := shop.Scenetest(t, "--report-url", url+"/c/shop/events").Wait(t); status != 1 {
		t.Errorf("the CLI exited %d; the shop has failing scenes, so want 1", status)
	}
	got := sse.Until(t, `"run:end"`)
	if len(got) != 204 {
		t.Fatalf("the viewer got %d events, want 204", len(got))
	}
	for _, m := range got {
		if _, err := protocol.DecodeEvent([]byte(m.Data)); err != nil {
			t.Errorf("%s: %v", m.Data, err)
		}
	}
	if !slices.Equal(got, socket.Take(t, len(got))) {
		t.Error("the WebSocket viewer and the SSE viewer differ")
	}
}
