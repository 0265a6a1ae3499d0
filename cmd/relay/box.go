package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/box"
)

func boxCommand() *cli.Command {
	hostname, _ := os.Hostname()
	name := app.String("name", hostname, "the `NAME` that viewers see")
	name.DefaultText = "the host's name"
	return &cli.Command{
		Name:      "box",
		Usage:     "Run scenetest, forward its events, and let viewers steer it",
		ArgsUsage: "-- COMMAND...",
		Description: `The box needs no inbound connection. It spools events to disk, so an outage loses
none, and passes on COMMAND's output and exit status. A replay runs COMMAND again,
with a scene file and --team TEAM added.

Examples:
  relay box --channel demo -- npx scenetest
  RELAY_TOKEN=... relay box --url https://relay.example.com --channel acme:shop:42 --revision "$SHA" --stay -- npx scenetest
  relay box --channel demo -- true     # only send what an earlier box left`,
		Flags: slices.Concat([]cli.Flag{
			app.ChannelFlag(),
			app.String("revision", "", "the commit `SHA` under test"),
			app.Bool("stay", "wait for replays after COMMAND has exited"),
			app.Duration("idle", 15*time.Minute, "how long --stay waits for a replay"),
			app.Duration("grace", 10*time.Second, "how long a run that must make way may be silent before it is killed"),
			app.Duration("drain", 20*time.Second, "how long to wait at exit for events to be stored"),
			app.String("data", "", "`DIR` of the spool (default: under the user's cache folder)"),
			app.String("scenes", filepath.Join("scenetest", "scenes"), "the `DIR` that a replay's file must be in"),
			app.Strings("teams", "the `NAMES` of the teams (default: what the project's scenetest lists)"),
			name,
		}, app.RouteFlags(), app.LogFlags()),
		StopOnNthArg: new(1),
		Action:       runBox,
	}
}

func runBox(_ context.Context, c *cli.Command) error {
	if !c.Args().Present() {
		return errors.New("name the command to run, as in: relay box --channel demo -- npx scenetest")
	}
	log, err := app.Logger(c)
	if err != nil {
		return err
	}
	if err := box.HideSecrets(); err != nil {
		log.Warn("the command can read the box's environment", "error", err)
	}
	route, err := app.OpenRoute(c, log)
	if err != nil {
		return err
	}
	defer route.Close()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	o := box.Options{
		Channel: c.String("channel"), Link: box.Socket(route.Relays), Data: c.String("data"),
		Name: c.String("name"), Revision: c.String("revision"), Teams: c.StringSlice("teams"),
		Command: c.Args().Slice(), Env: box.ChildEnv(os.Environ(), strings.TrimSpace(c.String("token")), c.String("nats")),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Scenes: c.String("scenes"),
		Grace: c.Duration("grace"), Drain: c.Duration("drain"), Signals: signals, Logger: log,
	}
	destination := c.String("url")
	if route.Hub != nil {
		o.Link, destination = box.NATS(route.Hub), c.String("nats")
	}
	if c.Bool("stay") {
		o.Stay = c.Duration("idle")
	}
	if o.Data == "" {
		o.Data = defaultData(destination)
	}
	switch status, err := box.Run(o); {
	case errors.Is(err, box.ErrNoProgram):
		return cli.Exit(err, box.StatusNotStarted)
	case err != nil || status == 0:
		return err
	default:
		return cli.Exit("", status)
	}
}

// defaultData is a folder for each destination, so that events that were left for
// one cluster never go to another. A user with no home gets the working folder.
func defaultData(destination string) string {
	folder := "relay-data"
	if cache, err := os.UserCacheDir(); err == nil {
		folder = filepath.Join(cache, "scenerelay")
	}
	return filepath.Join(folder, fmt.Sprintf("box-%.6x", sha256.Sum256([]byte(destination))))
}
