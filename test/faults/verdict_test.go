//go:build unix && faults

package faults

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// replayRecording sends the real CLI's failing run again and again, under new ids
// and through each relay in turn, for the coordinators to judge. It returns how often.
func (r *rig) replayRecording(ctx context.Context) (runs int) {
	const recording = "plain.batches.jsonl"
	bodies, id, relay := testkit.RecordedBodies(recording), testkit.Recorded(recording)[0].RunID, 0
	for ; ctx.Err() == nil; runs++ {
		for _, body := range bodies {
			body = strings.ReplaceAll(body, `"runId":"`+id, fmt.Sprint(`"runId":"`, runs))
			for answer := Unanswered; answer != Confirmed && r.t.Context().Err() == nil; time.Sleep(2 * cadence) {
				relay = (relay + 1) % len(r.relays)
				answer = post(r.channelURL(relay, "judged", "/events"), r.token, "application/json", body)
			}
		}
	}
	return runs
}

// awaitVerdicts waits until every relay lists each of those runs as the recording ended.
func (r *rig) awaitVerdicts(runs int) {
	for i, relay := range r.relays {
		testkit.Eventually(r.t, fmt.Sprint(relay.name, " has the right verdict for ", runs, " runs"), func() bool {
			right := 0
			for after, more := "", true; more; more = after != "" {
				var page struct {
					Runs []struct {
						Status  string `json:"status"`
						Failing int    `json:"failing"`
					} `json:"runs"`
					Next string `json:"next"`
				}
				_ = json.Unmarshal([]byte(testkit.Call(r.t, http.MethodGet, r.channelURL(i, "judged", "/runs?after="+after), "", r.bearer()...).Body), &page)
				for _, run := range page.Runs {
					if run.Status == "failed" && run.Failing == 3 {
						right++
					}
				}
				after = page.Next
			}
			return right == runs
		})
	}
}
