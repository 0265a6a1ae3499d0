package fanout

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A Link identifies one envelope, and so the place in a channel just after it.
// The zero Link is the place before a channel's first envelope.
type Link struct {
	// Seq is the envelope's place in the stream, which all channels share.
	Seq uint64
	// Mark is a random number that its writer chose. It tells a writer its own
	// append, and tells an envelope from another that got the same Seq in a store
	// that was wiped or restored.
	Mark uint32
}

func newMark() uint32 { return rand.Uint32N(1<<31-1) + 1 }

var errBadCursor = errors.New("not a cursor")

// AppendText appends l as "seq-mark", both in base 36.
func (l Link) AppendText(b []byte) ([]byte, error) {
	return strconv.AppendUint(append(strconv.AppendUint(b, l.Seq, 36), '-'), uint64(l.Mark), 36), nil
}

// MarshalText returns what AppendText appends.
func (l Link) MarshalText() ([]byte, error) { return l.AppendText(nil) }

// UnmarshalText reads what AppendText appends.
func (l *Link) UnmarshalText(text []byte) error {
	seqText, markText, _ := strings.Cut(string(text), "-")
	seq, seqErr := strconv.ParseUint(seqText, 36, 63)
	mark, markErr := strconv.ParseUint(markText, 36, 32)
	if seqErr != nil || markErr != nil {
		return errBadCursor
	}
	*l = Link{seq, uint32(mark)}
	return nil
}

// parseCursor reads an event's id. The id of an envelope's last event is the
// envelope's link; the others add how many of its events have been seen.
func parseCursor(cursor string) (l Link, seen int, err error) {
	link, count, partway := strings.Cut(cursor, ".")
	if err := l.UnmarshalText([]byte(link)); err != nil || l.Seq == 0 {
		return Link{}, 0, errBadCursor
	}
	if partway {
		if seen, err = strconv.Atoi(count); err != nil || seen < 1 {
			return Link{}, 0, errBadCursor
		}
	}
	return l, seen, nil
}
