package client

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// framesInFlight keeps the store busy while the next piece is parsed.
	framesInFlight = 8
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

// Send returns nil once every valid event is stored. If it fails, a read of
// s.Lines may still be under way.
func (c *Client) Send(caller context.Context, s Send) error {
	conn, err := c.Dial(caller, ChannelPath(s.Channel, "/uplink"))
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // every acknowledgement is in, or has failed
	group, ctx := errgroup.WithContext(caller)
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
		return cmp.Or(context.Cause(caller), err)
	}
	return nil
}

func readAcks(ctx context.Context, conn *websocket.Conn, acks chan<- protocol.Ack) error {
	for {
		frame, err := Read(ctx, conn, silenceLimit)
		if err != nil {
			return err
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
