package fanout

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"

	"github.com/scenerelay/scenerelay/protocol"
)

// ownerGrace is how long a sender looks for an owner that is not there. It covers
// a claim that is being written, and a subscription on its way round a cluster.
const ownerGrace = 500 * time.Millisecond

func commandSubject(channel, claim string) string {
	return "scenetest.commands." + escape(channel) + "." + escape(claim)
}

// A request goes to one holder of a claim. With no ID it is a probe.
type request struct {
	Holder  string           `json:"holder"`
	ID      string           `json:"id,omitzero"`
	Command protocol.Command `json:"command,omitzero"`
	RunID   string           `json:"runId,omitzero"`
	// Deadline is on the Clock that the holder gave in answer to a probe.
	Deadline float64 `json:"deadline,omitzero"`
}

type reply struct {
	Clock  float64         `json:"clock,omitzero"`
	Result protocol.Result `json:"result,omitzero"`
}

func (h *Hub) ask(ctx context.Context, channel string, r claimRecord, req request) (answer reply, _ error) {
	if req.Holder = r.Holder; r.Holder == "" {
		return answer, nats.ErrNoResponders
	}
	data, err := protocol.Marshal(req)
	if err != nil {
		return answer, err
	}
	msg, err := h.nc.RequestWithContext(ctx, commandSubject(channel, r.Claim), data)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(msg.Data, &answer)
}

// A Dispatch is a command and its address.
type Dispatch struct {
	Channel string
	Command protocol.Command
	// From names the sender to the channel's viewers.
	From string
	// Claim, if set, is the only claim whose box may get the command. If another
	// has replaced it, the outcome is NoOwner.
	Claim string
	// Holding says that the sender will try again after a result that is
	// [protocol.Result.Early], so viewers need not hear of one.
	Holding bool
}

// Send gives a command to its channel's owner, tells the channel's viewers, and
// returns how it ended. The command acts at most once, on one box, and not after
// its deadline: the earlier of ctx's and [protocol.CommandTimeout] from now.
// Cancelling ctx ends the wait, but does not bring the deadline forward.
func (h *Hub) Send(ctx context.Context, d Dispatch) protocol.Result {
	if _, err := protocol.EncodeCommand(d.Command); err != nil {
		return protocol.ResultOf(protocol.Refuse(protocol.ReasonInvalid, "%v", err))
	}
	ctx, cancel := context.WithTimeout(ctx, protocol.CommandTimeout)
	defer cancel()
	defer context.AfterFunc(h.ctx, cancel)()
	s := &sending{hub: h, Dispatch: d, id: rand.Text(), began: time.Now()}
	s.deadline, _ = ctx.Deadline()
	result, err := persist(ctx, s.attempt)
	if err != nil {
		result = protocol.ResultOf(s.failure())
	}
	if !d.Holding || !result.Early() {
		s.report(result)
	}
	return result
}

// sending is the state of one Send.
type sending struct {
	hub *Hub
	Dispatch
	id              string
	began, deadline time.Time
	// sent is set once a copy may have reached the box of Claim. No other box gets one.
	sent bool
	// absence is why the last attempt found no owner.
	absence string
}

func (s *sending) attempt(ctx context.Context) (none protocol.Result, _ error) {
	r, err := s.hub.readClaim(ctx, s.Channel)
	switch {
	case err != nil:
		return none, err
	case s.Claim != "" && r.Claim != "" && r.Claim != s.Claim:
		s.absence = protocol.ReasonReplaced
		return none, backoff.Permanent(ErrReplaced)
	case r.Claim == "":
		s.absence = protocol.ReasonUnclaimed
	case r.Released:
		s.absence = protocol.ReasonReleased
	default:
		s.absence = protocol.ReasonDisconnected
	}
	// The probe reads the holder's clock. If it goes unanswered, nothing was sent.
	probed, err := s.hub.ask(ctx, s.Channel, r, request{})
	if errors.Is(err, nats.ErrNoResponders) && !s.sent && time.Since(s.began) > ownerGrace {
		return none, backoff.Permanent(err)
	} else if err != nil {
		return none, err
	}
	deadline := Reading{probed.Clock, time.Now()}.Translate(s.deadline)
	s.sent, s.Claim = true, r.Claim
	answer, err := s.hub.ask(ctx, s.Channel, r, request{ID: s.id, Command: s.Command, RunID: s.Command.RunID, Deadline: deadline})
	if err == nil && answer.Result.Outcome == protocol.Unknown {
		err = answer.Result.Err() // the box may reconnect, and say what it did
	}
	return answer.Result, err
}

// knownReasons keeps a box's own words out of the metrics' labels.
var knownReasons = []string{"", protocol.ReasonNoRun, protocol.ReasonStarting, protocol.ReasonBadFile, protocol.ReasonBadTeam,
	protocol.ReasonExiting, protocol.ReasonExpired, protocol.ReasonUnanswered}

func (s *sending) report(result protocol.Result) {
	reason := result.Reason
	if absences[reason] == "" && !slices.Contains(knownReasons, reason) {
		reason = protocol.ReasonFailed
	}
	s.hub.metrics.commands.WithLabelValues(s.Command.Type, string(result.Outcome), reason).Inc()
	notice, err := protocol.Marshal(protocol.Notice{Kind: protocol.KindNotice, ID: s.id, Timestamp: s.began.UnixMilli(),
		Command: s.Command, From: s.From, Result: result})
	if err == nil {
		_ = s.hub.Notify(s.Channel, notice) // a notice may be lost
	}
}

var absences = map[string]string{
	protocol.ReasonUnclaimed:    "no box has claimed the channel %q; start one with `relay box`",
	protocol.ReasonDisconnected: "the box of the channel %q is not connected; `relay box --stay` keeps one for replays",
	protocol.ReasonReplaced:     "that box no longer owns the channel %q",
	protocol.ReasonReleased:     "the channel %q has released its box",
	protocol.ReasonUnavailable:  "the store did not say which box owns the channel %q; try again",
}

func (s *sending) failure() error {
	if s.sent {
		return ErrUnanswered
	}
	reason := cmp.Or(s.absence, protocol.ReasonUnavailable)
	return &protocol.CommandError{Outcome: protocol.NoOwner, Reason: reason, Message: fmt.Sprintf(absences[reason], s.Channel)}
}

// ErrUnanswered is the error of a handler that passed a command on, and did not
// hear what became of it.
var ErrUnanswered error = &protocol.CommandError{Outcome: protocol.Unknown, Reason: protocol.ReasonUnanswered,
	Message: "the box did not answer in time, and may or may not have acted; look at the run before sending the command again"}
