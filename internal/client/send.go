package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// readBytes is how much of a file is parsed, and sent, at a time.
	readBytes = 1 << 20
	// framesInFlight keeps the store busy while the next piece is parsed.
	framesInFlight = 8
	// longestPause keeps a wild timestamp from stalling a real-time replay.
	longestPause = 30 * time.Second
	// ackPatience is long enough for several elections.
	ackPatience = time.Minute
)

// A Send says what to play into a channel, and whom to tell.
type Send struct {
	Channel string
	// Lines holds events in any form that [protocol.Lines] reads.
	Lines io.Reader
	// Realtime keeps the pauses between the events' timestamps.
	Realtime bool
	// Stored gets the running total after each acknowledgement.
	Stored func(total int)
	// Refused gets some bad items, and how many they stand for. It may be called
	// from two goroutines at once.
	Refused func(some []protocol.Refusal, count int)
}

// Send returns nil once every valid event is stored.
func (c *Client) Send(ctx context.Context, s Send) error {
	conn, err := c.Dial(ctx, ChannelPath(s.Channel, "/uplink"))
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // every acknowledgement is in, or has failed
	group, ctx := errgroup.WithContext(ctx)
	acks, sizes := make(chan protocol.Ack, framesInFlight+1), make(chan int, framesInFlight)
	done := errors.New("done")
	group.Go(func() error { return readAcks(ctx, conn, acks) })
	group.Go(func() error {
		err := s.play(ctx, func(records []protocol.Record) error {
			select {
			case sizes <- len(records):
			case <-ctx.Done():
				return ctx.Err()
			}
			if conn.Write(ctx, websocket.MessageText, protocol.AppendBatch(nil, records)) != nil {
				<-ctx.Done() // the reader has the reason
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
		close(sizes)
		return nil
	})
	group.Go(func() error {
		for total := 0; ; {
			var size int
			select {
			case size = <-sizes:
			case <-ctx.Done():
				return ctx.Err()
			}
			if size == 0 {
				return done
			}
			select {
			case ack := <-acks:
				if total += ack.Count; ack.Count < size {
					s.Refused(ack.Refused, size-ack.Count)
				}
				s.Stored(total)
			case <-time.After(ackPatience):
				return fmt.Errorf("the relay has confirmed nothing for %v; check its /readyz", ackPatience)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	if err := group.Wait(); !errors.Is(err, done) {
		return err
	}
	return nil
}

func readAcks(ctx context.Context, conn *websocket.Conn, acks chan<- protocol.Ack) error {
	for {
		_, frame, err := conn.Read(ctx)
		if err != nil {
			return fmt.Errorf("the connection to the relay was lost: %w", err)
		}
		var reply struct {
			protocol.Ack
			Error string `json:"error"`
		}
		switch err := json.Unmarshal(frame, &reply); {
		case err != nil:
			return err
		case reply.Error != "":
			return errors.New(reply.Error)
		case reply.Kind == protocol.KindAck:
			acks <- reply.Ack
		}
	}
}

// play parses the lines piece by piece, and hands their events to send.
func (s *Send) play(ctx context.Context, send func([]protocol.Record) error) error {
	if s.Realtime {
		send = paced(ctx, send)
	}
	text := transform.NewReader(s.Lines, unicode.BOMOverride(transform.Nop))
	var lines protocol.Lines
	for pending, last := []byte(nil), false; !last; {
		piece, err := io.ReadAll(io.LimitReader(text, int64(max(readBytes, len(pending)))))
		if err != nil {
			return err
		}
		last = len(piece) == 0
		pending = append(pending, piece...)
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
