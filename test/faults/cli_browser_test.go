//go:build unix && browser

package faults

import (
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

func TestRealCLILosesNothingThroughAnElection(t *testing.T) {
	shop, r := testkit.StartShop(t), startRig(t, rigOptions{})
	leader := r.nodes[r.leader()]
	viewer := testkit.View(t, r.channelURL(1, "shop", "/events"), r.bearer()...)
	shop.Env = append(shop.Env, "SCENETEST_REPORT_TOKEN="+r.token)
	cli := shop.Scenetest(t, "--report-url", r.channelURL(0, "shop", "/events"))
	got := viewer.Until(t, `"action:start"`)
	leader.kill()
	got = append(got, viewer.Until(t, `"run:end"`)...)
	if want := len(testkit.Recorded("plain.batches.jsonl")); len(got) != want {
		t.Errorf("the viewer got %d events, want %d", len(got), want)
	}
	for _, m := range got {
		if m.Kind != "" || strings.Contains(m.Data, "relay:gap") {
			t.Errorf("the viewer got %+v", m)
		}
	}
	cli.Wait(t)
}
