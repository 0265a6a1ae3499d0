package test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// With this many producers, appends go to the store in batches, which a kill can cut in two.
func TestAKillAmongManyBusyChannelsLosesNothingConfirmed(t *testing.T) {
	t.Parallel()
	const channels, kills = 64, 2
	dir, confirmed := t.TempDir(), make([]int, channels)
	sharing := regexp.MustCompile(`(?m)^scenerelay_appends_shared_total [1-9]`)
	for life := 0; ; life++ {
		server, url := testkit.Serve(t, dir)
		awaitReadiness(t, url, "ok")
		for c, n := range confirmed {
			if n > 0 {
				export := testkit.Call(t, http.MethodGet, fmt.Sprintf("%s/c/%d/runs/r/events.jsonl", url, c), "").Body
				got := strings.Count(export, "\n")
				if got < n || export != strings.Join(testkit.Payloads(testkit.Run("r", 0, got)), "\n")+"\n" {
					t.Fatalf("channel %d had %d events confirmed, and holds %s", c, n, export)
				}
			}
		}
		if life == kills {
			return
		}
		var producers sync.WaitGroup
		var killed atomic.Bool
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: channels}}
		for c := range confirmed {
			producers.Go(func() {
				for n := &confirmed[c]; !killed.Load() && t.Context().Err() == nil; {
					res, err := client.Post(fmt.Sprintf("%s/c/%d/events", url, c), "", strings.NewReader(testkit.Batch(testkit.Run("r", *n, *n+1))))
					if err == nil {
						if _, _ = io.Copy(io.Discard, res.Body); res.StatusCode == http.StatusOK {
							*n++
						}
						res.Body.Close()
					}
				}
			})
		}
		testkit.Eventually(t, "appends share a sync", func() bool {
			return sharing.MatchString(testkit.Call(t, http.MethodGet, url+"/metrics", "").Body)
		})
		server.Kill()
		killed.Store(true)
		producers.Wait()
	}
}
