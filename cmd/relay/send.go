package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v3"
	"golang.org/x/time/rate"

	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/internal/term"
	"github.com/scenerelay/scenerelay/protocol"
)

func sendCommand() *cli.Command {
	return &cli.Command{
		Name:      "send",
		Usage:     "Play a recorded run into a channel",
		ArgsUsage: "FILE",
		Description: `FILE holds an event or a batch on each line, as an export or a recording of
--report-url does; "-" is standard input. A bad line is named and the rest are sent.

Examples:
  relay send --channel demo --realtime testdata/recordings/plain.batches.jsonl
  relay send --url https://relay.example.com --channel acme:shop:42 events.jsonl`,
		Flags:  append(app.ClientFlags(), app.ChannelFlag(), app.Bool("realtime", "keep the pauses between events")),
		Action: send,
	}
}

func send(ctx context.Context, c *cli.Command) error {
	if c.NArg() != 1 {
		return errors.New("name one file to send; see `relay send --help`")
	}
	relays, err := app.Client(c)
	if err != nil {
		return err
	}
	file := os.Stdin
	if name := c.Args().First(); name != "-" {
		if file, err = os.Open(name); err != nil {
			return err
		}
		defer file.Close()
	}

	var stored int
	var refused atomic.Int64
	began, progress := time.Now(), rate.Sometimes{Interval: time.Second}
	err = relays.Send(ctx, client.Send{
		Channel: c.String("channel"), Lines: file, Realtime: c.Bool("realtime"),
		Stored: func(total int) {
			if stored = total; time.Since(began) > time.Second {
				progress.Do(func() { fmt.Fprintf(os.Stderr, "%s stored%s\n", events(total), share(file, c.Bool("realtime"))) })
			}
		},
		Refused: func(some []protocol.Refusal, count int) {
			refused.Add(int64(count))
			for _, r := range some {
				fmt.Fprintf(os.Stderr, "%s: %s\n", file.Name(), term.Line(r.String()))
			}
		},
	})
	switch {
	case err != nil && stored > 0:
		return fmt.Errorf("stopped after %s: %w", events(stored), err)
	case err != nil:
		return err
	case refused.Load() > 0:
		return fmt.Errorf("stored %s, and refused %d more", events(stored), refused.Load())
	case stored == 0:
		return fmt.Errorf("%s holds no events", file.Name())
	}
	fmt.Printf("Stored %s in the channel %s\n", events(stored), c.String("channel"))
	return nil
}

func events(n int) string { return humanize.Comma(int64(n)) + " " + english.PluralWord(n, "event", "") }

// share says how much of a file has been read, where that shows the progress.
func share(file *os.File, realtime bool) string {
	at, seekErr := file.Seek(0, io.SeekCurrent)
	info, statErr := file.Stat()
	if realtime || seekErr != nil || statErr != nil || info.Size() == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d%% of the file read)", 100*at/info.Size())
}
