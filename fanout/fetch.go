package fanout

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// A page is as much as one request reads. Consumers are not used: a server
// allows few of them, and they recover slowly from faults.
const (
	pageBytes    = 1 << 20
	pageMessages = 4096
)

// A query picks one stored message.
type query struct {
	Seq     uint64 `json:"seq,omitzero"`
	LastFor string `json:"last_by_subj,omitzero"`
	NextFor string `json:"next_by_subj,omitzero"`
}

// askLeader returns the message that q picks, or nil if there is none. The
// client library would ask any replica, and a replica can be behind.
func (h *Hub) askLeader(ctx context.Context, stream string, q query) (*jetstream.RawStreamMsg, error) {
	request, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	h.metrics.reads.Inc()
	ctx, unbind := h.term.bound(ctx)
	defer unbind()
	before := h.checkVouched()
	reply, err := h.nc.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+stream, request)
	if err := cmp.Or(err, before, h.checkVouched()); err != nil {
		return nil, err
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Subject string    `json:"subject"`
			Seq     uint64    `json:"seq"`
			Header  []byte    `json:"hdrs"`
			Data    []byte    `json:"data"`
			Time    time.Time `json:"time"`
		} `json:"message"`
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return nil, err
	case answer.Error != nil && answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil
	case answer.Error != nil:
		return nil, answer.Error
	}
	m := answer.Message
	msg := &jetstream.RawStreamMsg{Subject: m.Subject, Sequence: m.Seq, Data: m.Data, Time: m.Time}
	if len(m.Header) > 0 {
		msg.Header, err = nats.DecodeHeadersMsg(m.Header)
	}
	return msg, err
}

// fetchPage returns the next messages on subject after the given sequence, with
// none left out between them. It returns none only if the leader has none.
func (h *Hub) fetchPage(ctx context.Context, stream, subject string, after uint64) (page []*jetstream.RawStreamMsg, _ error) {
	h.metrics.reads.Inc()
	ctx, unbind := h.term.bound(ctx)
	defer unbind()
	batch, err := jetstreamext.GetBatch(ctx, h.js, stream, pageMessages, jetstreamext.GetBatchSeq(after+1),
		jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchMaxBytes(pageBytes))
	if err != nil {
		return nil, err
	}
	last := "0"
	for m, err := range batch {
		// Each reply names the one before it, which shows if one was lost on the way.
		if err != nil || lastValue(m.Header, jetstream.LastSequenceHeader) != last {
			break
		}
		page, last = append(page, m), strconv.FormatUint(m.Sequence, 10)
	}
	if len(page) > 0 {
		return page, nil
	}
	m, err := h.askLeader(ctx, stream, query{Seq: after + 1, NextFor: subject})
	if m == nil {
		return nil, err
	}
	return append(page, m), err
}

func lastValue(header nats.Header, name string) string {
	if values := header.Values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
