package main

import (
	"bufio"
	"context"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/internal/term"
	"github.com/scenerelay/scenerelay/protocol"
)

func tailCommand() *cli.Command {
	return &cli.Command{
		Name:  "tail",
		Usage: "Watch a channel in the terminal",
		Description: `It starts where the latest run began, and resumes by itself after an outage.

Examples:
  relay tail --channel demo
  relay tail --channel acme:shop:42 --since start --json > all.jsonl`,
		Flags: append(app.ClientFlags(), app.ChannelFlag(),
			app.Bool("json", "print each event as a line of JSON"),
			app.String("run", "", "show only the run with this `ID`"),
			app.String("since", "", "start after this `CURSOR`; \"start\" is all that is kept")),
		Action: tail,
	}
}

func tail(ctx context.Context, c *cli.Command) error {
	relays, err := app.Client(c)
	if err != nil {
		return err
	}
	out, asJSON := bufio.NewWriter(os.Stdout), c.Bool("json")
	err = relays.Watch(ctx, client.Watch{
		Channel: c.String("channel"), Run: c.String("run"), Since: c.String("since"),
		Lost: func(err error) { fmt.Fprintf(os.Stderr, "-- %s (reconnecting)\n", term.Line(err.Error())) },
		Each: func(frame protocol.ViewerFrame, raw []byte) error {
			if frame.Kind != protocol.KindEvents {
				fmt.Fprintln(os.Stderr, "--", term.Frame(frame.Kind, raw))
			}
			for _, event := range frame.Events {
				if asJSON {
					_, _ = out.Write(append(term.JSON(event.Payload), '\n')) // Flush reports a failure
				} else {
					_, _ = fmt.Fprintln(out, term.Event(event.Payload))
				}
			}
			return out.Flush()
		},
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how tail is meant to end
	}
	return err
}
