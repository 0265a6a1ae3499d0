package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/internal/term"
	"github.com/scenerelay/scenerelay/protocol"
)

// holdPause is the time between the attempts of --hold.
const holdPause = 250 * time.Millisecond

// outcomeStatus leaves 1 for a command that was never sent.
var outcomeStatus = map[protocol.Outcome]int{protocol.Handled: 0, protocol.Refused: 2, protocol.NoOwner: 3, protocol.Unknown: 4}

func sendCommand() *cli.Command {
	return &cli.Command{
		Name:      "send",
		Usage:     "Send a command to a channel's box, and say how it ended",
		ArgsUsage: "run:stop|run:pause|run:resume|run:replay",
		Description: `Exit status: 0 handled, 1 not sent, 2 refused by the box, 3 no owner, 4 unknown
(the box may have acted).

Examples:
  coordinator send run:pause --channel demo
  coordinator send run:replay --channel acme:shop:42 --file checkout/pay.spec.md --team english
  coordinator send run:stop --nats nats://127.0.0.1:4222 --channel acme:shop:42 --hold 2m`,
		Flags: append([]cli.Flag{
			app.ChannelFlag(),
			app.String("file", "", "replay only this `FILE`, relative to the scenes folder"),
			app.String("team", "", "replay with only this `TEAM`"),
			app.Duration("hold", 0, "how long to wait for a box that is still booting"),
			app.Bool("json", "print the result as JSON"),
		}, app.RouteFlags()...),
		Action: sendToBox,
	}
}

func sendToBox(ctx context.Context, c *cli.Command) error {
	d := fanout.Dispatch{Channel: c.String("channel"), From: "coordinator",
		Command: protocol.Command{Type: c.Args().First(), File: c.String("file"), Team: c.String("team")}}
	if c.NArg() != 1 {
		return errors.New("name one command: run:stop, run:pause, run:resume or run:replay")
	}
	if _, err := protocol.EncodeCommand(d.Command); err != nil {
		return err
	}
	if d.Command.Type != protocol.CommandReplay && d.Command.File+d.Command.Team != "" {
		return errors.New("--file and --team are only for run:replay")
	}
	route, err := app.OpenRoute(c, nil)
	if err != nil {
		return err
	}
	defer route.Close()
	result, err := hold(ctx, route, d, c.Duration("hold"))
	if err != nil {
		return err
	}
	message := term.Line(strings.ReplaceAll(string(result.Outcome), "_", " ") + ": " + result.Error)
	if c.Bool("json") {
		message, err = "", printJSON(result)
	} else if result.OK {
		_, err = fmt.Printf("%s was handled by the box of %s\n", d.Command.Type, d.Channel)
	}
	if result.OK {
		return err
	}
	return cli.Exit(message, outcomeStatus[result.Outcome])
}

// hold sends a command anew for as long as it is certain that none has acted.
func hold(ctx context.Context, route app.Route, d fanout.Dispatch, patience time.Duration) (protocol.Result, error) {
	for until, first := time.Now().Add(patience), true; ; first = false {
		d.Holding = time.Now().Before(until)
		result, err := dispatch(ctx, route, d)
		if !d.Holding || client.Permanent(err) || err == nil && !result.Early() {
			return result, err
		}
		if first {
			fmt.Fprintf(os.Stderr, "Waiting up to %v for the box of %s\n", patience, d.Channel)
		}
		select {
		case <-time.After(holdPause):
		case <-ctx.Done():
			return result, errors.New("interrupted before any box took the command")
		}
	}
}

// dispatch fails only if the command was certainly not sent.
func dispatch(ctx context.Context, route app.Route, d fanout.Dispatch) (result protocol.Result, _ error) {
	if route.Hub != nil {
		if err := awaitHub(ctx, route.Hub); err != nil {
			return result, err
		}
		return route.Hub.Send(ctx, d), nil
	}
	path := client.ChannelPath(d.Channel, "/commands")
	if d.Holding {
		path += "?holding"
	}
	ctx, cancel := context.WithTimeout(ctx, 3*protocol.CommandTimeout)
	defer cancel()
	err := route.Relays.Do(ctx, http.MethodPost, path, d.Command, &result)
	if refusal, ok := errors.AsType[*client.StatusError](err); client.NeverSent(err) || ok && refusal.Status < http.StatusInternalServerError {
		return result, err
	}
	if _, known := outcomeStatus[result.Outcome]; err == nil && !known {
		err = errors.New("the answer is not a relay's; check --url")
	}
	if err != nil {
		return protocol.Result{Outcome: protocol.Unknown, Reason: protocol.ReasonUnanswered, Error: "the box may or may not have acted: " + err.Error()}, nil
	}
	return result, nil
}

func awaitHub(ctx context.Context, hub *fanout.Hub) error {
	ctx, cancel := context.WithTimeout(ctx, protocol.CommandTimeout)
	defer cancel()
	if err := hub.WaitReady(ctx); err != nil {
		return fmt.Errorf("%w; check --nats", err)
	}
	return nil
}

func printJSON(v any) error {
	line, err := protocol.Marshal(v)
	if err == nil {
		_, err = fmt.Printf("%s\n", term.JSON(line))
	}
	return err
}
