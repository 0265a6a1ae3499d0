//go:build unix && faults

package faults

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

const (
	// cadence is the pause between a producer's batches, and so the least stall that can be measured.
	cadence   = 100 * time.Millisecond
	runLength = 2000
)

// cliClient waits as long as the real CLI does.
var cliClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// A producer posts runs to one address, one request at a time.
type producer struct {
	// name starts its runs' ids. Racers share one, and so send the same events.
	name, url, token string
	// relay is the process behind url, unless that is a box.
	relay *member
	// unnumbered sends NDJSON, in which nothing can be told for a duplicate. racer
	// sends each event until it is confirmed; the others, like the CLI, send once.
	unnumbered, racer bool
	// A box's run must last, to take commands.
	oneRun bool
	rand   *rand.Rand

	batches []Batch
	// confirmedAt is when it sent the last batch that was confirmed.
	confirmedAt atomic.Pointer[time.Time]
	// answered counts batches, and confirmed events.
	answered, confirmed atomic.Int64
	finished            atomic.Bool
}

// run sends until ctx has ended and a batch is confirmed, so that none is left pending.
func (p *producer) run(ctx, abort context.Context, size int) {
	defer p.finished.Store(true)
	var pendingLife int64
	run, next, pendingFrom := 0, 0, 0
	for confirmed := false; abort.Err() == nil && (ctx.Err() == nil || !confirmed); time.Sleep(cadence) {
		b := Batch{Run: fmt.Sprint(p.name, "-", run), From: next, To: next + 1 + p.rand.IntN(2*size-1), Numbered: !p.unnumbered}
		if !p.oneRun {
			b.To = min(b.To, runLength)
		}
		began, life := time.Now(), p.life()
		if life != pendingLife {
			pendingLife, pendingFrom = life, len(p.batches)
		}
		b.Answer = p.post(b)
		p.batches = append(p.batches, b)
		p.answered.Add(1)
		if confirmed = b.Answer == Confirmed; confirmed {
			p.confirmedAt.Store(&began)
			p.confirmed.Add(int64(b.To - b.From))
		}
		for ; confirmed && p.life() == life && pendingFrom < len(p.batches); pendingFrom++ {
			if earlier := &p.batches[pendingFrom]; earlier.Answer == Pending {
				earlier.Answer = Owed
			}
		}
		if p.racer && !confirmed { // a resend has no place of its own in the order
			p.batches[len(p.batches)-1].Answer = Unanswered
			continue
		}
		if next = b.To; next == runLength && !p.oneRun {
			run, next = run+1, 0
		}
	}
}

func (p *producer) life() int64 {
	if p.relay == nil {
		return 0
	}
	return p.relay.lives.Load()
}

func (p *producer) post(b Batch) Answer {
	records, kind := testkit.Run(b.Run, b.From, b.To), "application/json"
	body := testkit.Batch(records)
	if p.unnumbered {
		body, kind = strings.Join(testkit.Payloads(records), "\n"), "application/x-ndjson"
	}
	return post(p.url, p.token, kind, body)
}

func post(url, token, kind, body string) Answer {
	req := testkit.Must(http.NewRequest(http.MethodPost, url, strings.NewReader(body)))
	req.Header = http.Header{"Content-Type": {kind}, "Authorization": {"Bearer " + token}}
	res, err := cliClient.Do(req)
	if err != nil {
		return Unanswered
	}
	defer res.Body.Close()
	_, _ = io.Copy(io.Discard, res.Body)
	return map[int]Answer{http.StatusOK: Confirmed, http.StatusAccepted: Pending}[res.StatusCode]
}

func (p *producer) confirmedSince(t time.Time) bool {
	at := p.confirmedAt.Load()
	return at != nil && at.After(t)
}
