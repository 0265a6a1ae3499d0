package fanout

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scenerelay/scenerelay/protocol"
)

// keptNotices is how far a slow viewer may fall behind before it misses some.
const keptNotices = 32

// Notify shows frame to the channel's current viewers on every hub. It is never
// stored, and may be lost. It must be one line of JSON with a "kind" of its own.
func (h *Hub) Notify(channel string, frame []byte) error {
	if _, err := noticeKind(frame); err != nil {
		return err
	}
	return h.nc.Publish(noticePrefix+escape(channel), frame)
}

func noticeKind(frame []byte) (string, error) {
	kind, err := protocol.FrameKind(frame)
	if err != nil || kind == protocol.KindEvents || strings.ContainsAny(kind, "\r\n") || bytes.ContainsAny(frame, "\r\n") || !utf8.Valid(frame) {
		return "", errors.New(`a notice must be one line of JSON with a "kind" other than "events"`)
	}
	return kind, nil
}

// announce gives viewers a notice that came from NATS.
func (f *feed) announce(frame []byte) {
	kind, err := noticeKind(frame)
	if err != nil {
		return
	}
	b := &Block{Kind: kind, Frame: frame}
	f.sweep(b, func(v *view) {
		v.notices = slices.Concat(v.notices[max(len(v.notices)+1-keptNotices, 0):], []*Block{b})
		v.noticed++
	})
}
