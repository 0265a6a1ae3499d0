package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/natsembed"
	"github.com/scenerelay/scenerelay/relay"
)

const (
	// startPatience is how long the first requests wait for the store, rather than be turned away.
	startPatience = 2 * time.Second
	// flushPatience, with the time that streams and requests get, keeps a shutdown under 10 s.
	flushPatience = 6 * time.Second
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "Run a relay",
		Description: `Without --nats, this one process is the whole product: it embeds NATS and the
coordinator. With --nats, also run "coordinator serve".

Examples:
  relay serve
  relay serve --listen :4780 --secret-file relay.secret
  relay serve --nats nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222`,
		Flags: slices.Concat([]cli.Flag{
			app.String("listen", app.DefaultListen, "`ADDRESS` to serve; anything but loopback needs --secret-file"),
			app.String("data", "relay-data", "`DIR` of the embedded store"),
			app.String("secret-file", "", "`FILE` of the secrets that sign tokens; turns on access control"),
			app.String("public-url", "", "the `URL` at which people reach this relay, for links"),
			app.Strings("allow-origin", "an `ORIGIN` whose pages may call this relay"),
		}, app.TLSFlags(), app.NATSFlags("`URLS` of NATS servers to use in place of the embedded one"), []cli.Flag{
			app.String("nats-listen", "", "loopback `ADDRESS` at which other programs may reach the embedded NATS server"),
			app.Int("replicas", 0, "`N` copies of the store (default: 3 in a NATS cluster, else 1)"),
			app.Duration("max-age", fanout.DefaultMaxAge, "how long after it began a run is kept"),
			app.Size("max-bytes", "`SIZE` of the log (default: 8GiB, or less if the embedded store's disk is small)"),
			app.Size("max-channel-bytes", "`SIZE` of one channel; one run may take half of it (default: half of --max-bytes)"),
			app.Int("max-connections", int(relay.DefaultLimits.Connections), "`N` streams; half for one channel, a quarter for one token"),
			app.Size("max-buffered", "`SIZE` of the events waiting for the store; a quarter for one channel, half for one token (default: 256MiB)"),
			app.Size("max-token-hourly", "`SIZE` of the events that one token may publish in an hour (default: 4GiB)"),
		}, app.CoordinatorFlags(), app.LogFlags()),
		Action: serve,
	}
}

func serve(ctx context.Context, c *cli.Command) (err error) {
	log, err := app.Logger(c)
	if err != nil {
		return err
	}
	if err := checkExposure(c); err != nil {
		return err
	}
	coordinator, err := ownCoordinator(c)
	if err != nil {
		return err
	}
	listener, err := app.Listen(c)
	if err != nil {
		return err
	}
	defer listener.Close()

	metrics := app.NewMetrics()
	store, err := openStore(ctx, c, log, metrics)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.close()) }()
	hub := store.hub

	node, err := relay.NewNode(relay.NodeOptions{
		Hub: hub, Logger: log, Metrics: metrics, Coordinator: coordinator,
		SecretFile: c.String("secret-file"), AllowOrigins: c.StringSlice("allow-origin"), PublicURL: c.String("public-url"),
		Limits: relay.Limits{Connections: int64(c.Int("max-connections")), BufferedBytes: app.SizeOf(c, "max-buffered"),
			TokenBytesPerHour: app.SizeOf(c, "max-token-hourly")},
	})
	if err != nil {
		return err
	}
	defer node.Close()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { hub.Retain(ctx) })

	greet(c, listener.URL())
	if c.String("nats-listen") != "" {
		fmt.Printf("NATS is listening on %s\n", store.natsURL)
	}
	return listener.Serve(ctx, node, log, node.Drain)
}

// checkExposure fails before anything is opened if the relay would be unsafe.
func checkExposure(c *cli.Command) error {
	if c.Args().Present() {
		return fmt.Errorf("serve takes no arguments, but got %q; see `relay serve --help`", c.Args().First())
	}
	switch address := c.String("nats-listen"); {
	case address == "":
	case c.String("nats") != "":
		return errors.New("--nats-listen is for the embedded NATS server, which --nats replaces")
	case !auth.IsLoopback(address):
		return fmt.Errorf("--nats-listen takes a loopback address such as 127.0.0.1:4222, not %q; use `relay nats` to share a store between machines", address)
	case c.String("secret-file") != "" && c.String("nats-token-file") == "":
		return errors.New("a NATS client can read and forge everything, so with --secret-file, --nats-listen needs --nats-token-file")
	}
	if file := c.String("secret-file"); file != "" {
		_, err := auth.ReadSecrets(file)
		return err
	}
	if !auth.IsLoopback(c.String("listen")) {
		return fmt.Errorf("refusing to listen on %q without access control: use a loopback address such as %s, "+
			"or add --secret-file (make one with: openssl rand -hex 32 > relay.secret)", c.String("listen"), app.DefaultListen)
	}
	return nil
}

// ownCoordinator returns nil for a relay of a cluster, whose coordinators run apart.
func ownCoordinator(c *cli.Command) (*relay.CoordinatorOptions, error) {
	if c.String("nats") == "" {
		o, err := app.CoordinatorOptions(c)
		return &o, err
	}
	for _, flag := range app.CoordinatorFlags() {
		if name := flag.Names()[0]; c.IsSet(name) {
			return nil, fmt.Errorf("a relay with --nats runs no coordinator; give --%s to `coordinator serve`", name)
		}
	}
	return nil, nil
}

type store struct {
	hub *fanout.Hub
	// natsURL is where the embedded server listens, with --nats-listen.
	natsURL string
	close   func() error
}

// openStore opens the log, on an embedded NATS server unless --nats names others.
func openStore(ctx context.Context, c *cli.Command, log *slog.Logger, metrics prometheus.Registerer) (*store, error) {
	o, err := app.HubOptions(c)
	if err != nil {
		return nil, err
	}
	o.Logger, o.Metrics, o.Replicas = log, metrics, c.Int("replicas")
	o.Retention = fanout.Retention{MaxAge: c.Duration("max-age"), MaxBytes: app.SizeOf(c, "max-bytes"), ChannelBytes: app.SizeOf(c, "max-channel-bytes")}
	closeServer, natsURL := func() error { return nil }, ""
	if o.URL == "" {
		if o.Replicas > 1 {
			return nil, errors.New("--replicas needs a NATS cluster; name it with --nats")
		}
		server, err := embedNATS(c, log)
		if err != nil {
			return nil, err
		}
		o.NATS, o.Health, closeServer = append(o.NATS, server.InProcess()), server.Health, server.Close
		natsURL = server.URL()
		o.Retention.MaxBytes = cmp.Or(o.Retention.MaxBytes, min(fanout.DefaultMaxBytes, server.Capacity()/2))
	}
	hub, err := fanout.Open(o)
	if err != nil {
		return nil, errors.Join(err, closeServer())
	}
	patience, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	_ = hub.WaitReady(patience) // the hub logs why not, and keeps trying
	return &store{hub, natsURL, func() error {
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushPatience)
		defer cancel()
		return errors.Join(hub.Close(patience), closeServer())
	}}, nil
}

func embedNATS(c *cli.Command, log *slog.Logger) (_ *natsembed.Server, err error) {
	o := natsembed.Options{Dir: c.String("data"), Listen: c.String("nats-listen"), Logger: log}
	if file := c.String("nats-token-file"); file != "" {
		if o.Token, err = app.ReadToken(file); err != nil {
			return nil, err
		} else if o.Token == "" {
			return nil, fmt.Errorf("--nats-token-file %q is empty", file)
		}
	}
	server, err := natsembed.Start(o)
	if errors.Is(err, natsembed.ErrLocked) {
		err = fmt.Errorf("%w; stop that one, or choose another folder with --data", err)
	}
	return server, err
}

func greet(c *cli.Command, local string) {
	url := cmp.Or(strings.TrimRight(c.String("public-url"), "/"), local)
	fmt.Printf("Scenerelay is listening on %s\n\n", local)
	if file := c.String("secret-file"); file != "" {
		fmt.Printf("Make a login link:\n  relay token --secret-file %q --channel '*' --scope view,command --link %s\n", file, url)
		fmt.Printf("Send it a run, with a token of the scope publish:\n  SCENETEST_REPORT_TOKEN=TOKEN npx scenetest --report-url %s/c/default/events\n\n", url)
		return
	}
	fmt.Printf("Send it a run:\n  npx scenetest --report-url %s/c/default/events\nWatch:\n  %[1]s/  or  relay tail --url %[1]s\n\n", url)
}
