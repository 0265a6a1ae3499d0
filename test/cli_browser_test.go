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
	// The CLI warns of each slow action, so the count of all events varies. A lost one shows as a relay:gap.
	types := map[string]int{}
	for _, m := range got {
		event, err := protocol.DecodeEvent([]byte(m.Data))
		if err != nil {
			t.Fatalf("%s: %v", m.Data, err)
		}
		types[event.Type()]++
	}
	if types[protocol.TypeRunStart] != 1 || types[protocol.TypeSceneStart] != 10 || types[protocol.TypeSceneEnd] != 10 || types[protocol.TypeAssertion] == 0 {
		t.Errorf("the viewer got %v, want one run of ten scenes", types)
	}
	if !slices.Equal(got, socket.Take(t, len(got))) {
		t.Error("the WebSocket viewer and the SSE viewer differ")
	}
}
