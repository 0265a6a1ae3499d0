package client

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// readBytes is how much of a file is parsed, and sent, at a time.
	readBytes = 1 << 20
	// chunkBytes is the most that one read of a transform.Reader gives.
	chunkBytes = 4096
	// gatherTime is how long what a pipe has given waits for more.
	gatherTime = 100 * time.Millisecond
	// longestPause keeps a wild timestamp from stalling a real-time replay.
	longestPause = 30 * time.Second
)

// play parses the lines piece by piece, and hands their events to send.
func (s *Send) play(ctx context.Context, send func([]protocol.Record) error) error {
	if s.Realtime {
		send = paced(ctx, send)
	}
	chunks := readAhead(ctx, transform.NewReader(s.Lines, unicode.BOMOverride(transform.Nop)))
	var lines protocol.Lines
	for pending, last := []byte(nil), false; !last; {
		var err error
		pending, err = gather(ctx, pending, chunks)
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return err
		}
		batch, used := lines.Parse(pending, last)
		if batch.RefusedCount > 0 {
			s.Refused(batch.Refused, batch.RefusedCount)
		}
		for records := batch.Records; len(records) > 0; {
			n := 0
			for size := 0; n < len(records) && size < readBytes; n++ {
				size += len(records[n].Payload)
			}
			if err := send(records[:n]); err != nil {
				return err
			}
			records = records[n:]
		}
		pending = pending[:copy(pending, pending[used:])]
	}
	return nil
}

// paced returns a send that waits out the time between events.
func paced(ctx context.Context, send func([]protocol.Record) error) func([]protocol.Record) error {
	var due time.Time
	var latest float64
	return func(records []protocol.Record) error {
		for i, r := range records {
			if due.IsZero() || r.Start {
				due, latest = time.Now(), r.Timestamp
			}
			due = due.Add(time.Duration(min(max(r.Timestamp-latest, 0)*float64(time.Millisecond), float64(longestPause))))
			latest = max(latest, r.Timestamp)
			select {
			case <-time.After(time.Until(due)):
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := send(records[i : i+1]); err != nil {
				return err
			}
		}
		return nil
	}
}

// A chunk is the result of one read.
type chunk struct {
	data []byte
	err  error
}

// readAhead reads r in a goroutine that nobody waits for, since a read of a pipe
// or a terminal cannot be interrupted.
func readAhead(ctx context.Context, r io.Reader) <-chan chunk {
	chunks := make(chan chunk, readBytes/chunkBytes)
	go func() {
		for c := (chunk{}); c.err == nil; {
			data := make([]byte, chunkBytes)
			n, err := r.Read(data)
			c = chunk{data[:n], err}
			select {
			case chunks <- c:
			case <-ctx.Done():
				return
			}
		}
	}()
	return chunks
}

// gather appends chunks to text until it has grown by enough to be worth parsing
// again, or they are slow to come. The error is io.EOF after the last.
func gather(ctx context.Context, text []byte, chunks <-chan chunk) ([]byte, error) {
	var due <-chan time.Time
	for enough := len(text) + max(readBytes, len(text)); len(text) < enough; {
		select {
		case c := <-chunks:
			if text = append(text, c.data...); c.err != nil {
				return text, c.err
			} else if due == nil {
				due = time.After(gatherTime)
			}
		case <-due:
			return text, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return text, nil
}
