package fanout

import (
	"context"
	"encoding/json" // v2 does not read the time.Duration fields of a stream's config
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// One in pageOverlap of a page of subjects is asked for again with the next. Pages are
// cut by position, so each run that is removed between two moves the rest up.
const pageOverlap = 100

// A RunID names a run among all channels.
type RunID struct{ Channel, Run string }

// An Inventory lists stored runs without reading them.
type Inventory struct {
	// Store tells this log from one that was wiped, whose sequences it uses again.
	Store int64
	// Last is a sequence that the log had reached before its runs were counted.
	Last uint64
	// Envelopes counts those of each run.
	Envelopes map[RunID]uint64
	// HasRemovals is false if [Hub.Removals] would find none.
	HasRemovals bool
}

// Inventory lists the runs of a channel, or with "" of all. It tries until ctx ends.
func (h *Hub) Inventory(ctx context.Context, channel string) (Inventory, error) {
	return takeInventory(func(offset int) (*subjectPage, error) {
		return persist(ctx, func(attempt context.Context) (*subjectPage, error) {
			if channel == "" { // a large log takes longer than an attempt is given
				var cancel context.CancelFunc
				attempt, cancel = context.WithTimeout(ctx, StorePatience)
				defer cancel()
			}
			return h.listSubjects(attempt, subjectsOf(channel, "*"), offset)
		})
	})
}

// subjectsOf matches a run's token in a channel, or with "" in all.
func subjectsOf(channel, runToken string) string {
	if channel == "" {
		return logPrefix + "*." + runToken
	}
	return logPrefix + escape(channel) + "." + runToken
}

// A subjectPage holds up to 100,000 of a total of subjects.
type subjectPage struct {
	jetstream.StreamInfo
	Total int                 `json:"total"`
	Error *jetstream.APIError `json:"error"`
}

// listSubjects asks for one page. The client library's own paging never ends if
// a subject is added between two pages.
func (h *Hub) listSubjects(ctx context.Context, subjects string, offset int) (*subjectPage, error) {
	request, _ := json.Marshal(map[string]any{"subjects_filter": subjects, "offset": offset}) // these always encode
	ctx, unbind := h.term.bound(ctx)
	defer unbind()
	reply, err := h.nc.RequestWithContext(ctx, "$JS.API.STREAM.INFO."+logStream, request)
	if err != nil {
		return nil, err
	}
	page := new(subjectPage)
	if err := json.Unmarshal(reply.Data, page); err != nil {
		return nil, err
	} else if page.Error != nil {
		return nil, page.Error
	}
	// With no leader every replica answers, however far behind it is.
	return page, errors.Join(checkLeader(&page.StreamInfo), h.checkVouched())
}

func takeInventory(list func(offset int) (*subjectPage, error)) (inventory Inventory, _ error) {
	for offset := 0; ; {
		page, err := list(offset)
		if err != nil {
			return Inventory{}, err
		}
		size := len(page.State.Subjects)
		if offset == 0 {
			inventory = Inventory{Store: page.Created.UnixMicro(), Last: page.State.LastSeq, Envelopes: make(map[RunID]uint64, page.Total)}
		}
		for subject, count := range page.State.Subjects {
			if channel, run := splitSubject(subject); run != "" {
				inventory.Envelopes[RunID{channel, run}] = count
			} else {
				inventory.HasRemovals = true
			}
		}
		if size == 0 || offset+size >= page.Total {
			return inventory, nil
		}
		offset += size - size/pageOverlap
	}
}

// Removals returns, for each run of a channel (or with "" of all) whose removal is
// still on record, the sequence at which that was last announced. It tries until ctx ends.
func (h *Hub) Removals(ctx context.Context, channel string) (map[RunID]uint64, error) {
	removals := map[RunID]uint64{}
	_, err := h.scan(ctx, logStream, subjectsOf(channel, emptyToken), 0, func(m *jetstream.RawStreamMsg) error {
		e, err := openEnvelope(m)
		if err == nil && e.RemovedRun() != "" {
			removals[RunID{e.Channel, e.RemovedRun()}] = e.Link.Seq
		}
		return err
	})
	return removals, err
}
