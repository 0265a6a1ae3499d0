package fanout

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	claimFormat = 1
	// claimLife is how long a channel remembers a box that has gone. A box that
	// is still there writes its claim again.
	claimLife = 30 * 24 * time.Hour
	// keptLosers is how many takeovers may pass while a box that never heard that
	// it had won is reconnecting.
	keptLosers = 16
)

// Why a claim fails, or an [Ownership] ends.
var (
	ErrReplaced = errors.New("a later box has claimed the channel")
	ErrReleased = errors.New("the channel has released its box")
	// ErrMoved means that the same claim was made again, as by a box that reconnected.
	ErrMoved = errors.New("the box has connected again")
)

// A claimRecord is a channel's value in the bucket "owners".
type claimRecord struct {
	Format int    `json:"v"`
	Claim  string `json:"claim"`
	protocol.Box
	Since time.Time `json:"since"`
	// Holder names the Ownership that answers for the claim. It is cleared by an
	// orderly close but not by a crash, so only a probe shows that it is alive.
	Holder   string `json:"holder,omitzero"`
	Released bool   `json:"released,omitzero"`
	// Losers are the latest claims that were replaced.
	Losers []string `json:"losers,omitzero"`
}

func (h *Hub) claims() Bucket { return h.Bucket("owners") }

// openClaim reads an entry. An unset key gives the zero record.
func openClaim(e Entry) (r claimRecord, _ error) {
	if len(e.Value) > 0 && (json.Unmarshal(e.Value, &r) != nil || r.Format != claimFormat) {
		return claimRecord{}, fmt.Errorf("the owner of %q is not a claim of format %d", e.Key[0], claimFormat)
	}
	return r, nil
}

func (h *Hub) readClaim(ctx context.Context, channel string) (claimRecord, error) {
	e, err := h.claims().Get(ctx, Key{channel})
	if err != nil {
		return claimRecord{}, err
	}
	return openClaim(e)
}

// editClaim applies edit to a channel's record by compare-and-set, until ctx
// ends. It may do so again after a write that went unconfirmed.
func (h *Hub) editClaim(ctx context.Context, channel string, edit func(*claimRecord) (changed bool, _ error)) error {
	_, err := persist(ctx, func(ctx context.Context) (uint64, error) {
		e, err := h.claims().Get(ctx, Key{channel})
		if err != nil {
			return 0, err
		}
		r, err := openClaim(e)
		if err != nil {
			return 0, backoff.Permanent(err)
		}
		if changed, err := edit(&r); err != nil || !changed {
			return 0, backoff.Permanent(err)
		}
		r.Format = claimFormat
		value, err := protocol.Marshal(r)
		if err != nil {
			return 0, backoff.Permanent(err)
		}
		return h.claims().UpdateFor(ctx, Key{channel}, value, e.Revision, claimLife)
	})
	return err
}

// admit makes c the record's claim, or returns why it has lost.
func (r *claimRecord) admit(c protocol.Claim, holder string) error {
	switch {
	case r.Claim == c.ID && r.Released:
		return ErrReleased
	case r.Claim == c.ID:
	case r.Claim != "" && c.Resume, slices.Contains(r.Losers, c.ID):
		return ErrReplaced
	default:
		if r.Claim != "" {
			r.Losers = append(r.Losers[max(len(r.Losers)+1-keptLosers, 0):], r.Claim)
		}
		r.Claim, r.Since, r.Released = c.ID, time.Now().UTC().Truncate(time.Millisecond), false
	}
	r.Box, r.Holder = c.Box, holder
	return nil
}

// Release tells a channel's box to end its run and exit, even if it was to stay
// for replays. A box that is not connected is told when it returns. A later box
// may claim the channel as usual. It tries until ctx ends.
func (h *Hub) Release(ctx context.Context, channel string) error {
	var claim string
	return h.editClaim(ctx, channel, func(r *claimRecord) (bool, error) {
		if claim == "" {
			claim = r.Claim // a retry must not release a box that came meanwhile
		}
		changed := claim != "" && r.Claim == claim && !r.Released
		r.Released, r.Holder = true, ""
		return changed, nil
	})
}
