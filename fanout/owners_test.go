package fanout

import (
	"testing"
	"time"
)

func TestACrashedHolderIsProbedLessAndLess(t *testing.T) {
	began := time.Now()
	if !(absence{}).due(began) {
		t.Error("a holder that answers is not probed")
	}
	gone, probes := absence{began, began}, 0
	for now := began; now.Sub(began) < 24*time.Hour; now = now.Add(presenceInterval) {
		if gone.due(now) {
			gone.last, probes = now, probes+1
		} else if now.Sub(began) < 20*time.Second {
			t.Fatalf("a probe was skipped after only %v", now.Sub(began))
		}
	}
	if probes > 120 {
		t.Errorf("%d probes in a day", probes)
	}
}
