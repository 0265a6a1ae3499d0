package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/natsembed"
)

func natsCommand() *cli.Command {
	return &cli.Command{
		Name:  "nats",
		Usage: "Run one NATS node for relays to share",
		Description: `It syncs every write, and on SIGTERM hands its leaderships to its peers first.
Three nodes survive losing one, and may start in any order. Without --peers it runs alone.

Examples:
  relay nats
  relay nats --node nats-1 --listen :4222 --peer-listen :6222 --health-listen 127.0.0.1:8222 \
    --peers nats-1:6222,nats-2:6222,nats-3:6222 --nats-token-file nats.token`,
		Flags: slices.Concat([]cli.Flag{
			app.String("listen", "127.0.0.1:4222", "`ADDRESS` for relays; anything but loopback needs --nats-token-file"),
			app.String("data", "nats-data", "`DIR` of the store"),
			app.String("nats-token-file", "", "`FILE` of the token that relays and peers must show"),
			app.String("health-listen", "", "`ADDRESS` at which to serve /healthz and /readyz"),
			app.Strings("peers", "the --peer-listen `ADDRESS` of each node of the cluster"),
			app.String("node", "", "this node's `NAME` in the cluster, which must stay with its --data"),
			app.String("peer-listen", "127.0.0.1:6222", "`ADDRESS` for the other nodes"),
			app.String("advertise", "", "the `ADDRESS` at which the other nodes reach this one, if not --peer-listen"),
		}, app.LogFlags()),
		Action: runNATS,
	}
}

func runNATS(ctx context.Context, c *cli.Command) (err error) {
	o, err := natsOptions(c)
	if err != nil {
		return err
	}
	server, err := natsembed.Start(o)
	switch {
	case errors.Is(err, natsembed.ErrExposed):
		return fmt.Errorf("%w; add --nats-token-file (make one with: relay init --nats-token-file nats.token)", err)
	case errors.Is(err, natsembed.ErrLocked):
		return fmt.Errorf("%w; stop that one, or choose another folder with --data", err)
	case err != nil:
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	var health net.Listener
	if address := c.String("health-listen"); address != "" {
		if health, err = net.Listen("tcp", address); err != nil {
			return fmt.Errorf("%w; choose another --health-listen", err)
		}
	}
	fmt.Printf("NATS is listening on %s\n", server.URL())
	if health == nil {
		<-ctx.Done()
		return nil
	}
	return (&app.Listener{Listener: health}).Serve(ctx, app.Probes(server.Ready), o.Logger, nil)
}

func natsOptions(c *cli.Command) (o natsembed.Options, err error) {
	o = natsembed.Options{Dir: c.String("data"), Listen: c.String("listen")}
	peers := c.StringSlice("peers")
	switch {
	case c.Args().Present():
		return o, fmt.Errorf("nats takes no arguments, but got %q; see `relay nats --help`", c.Args().First())
	case o.Listen == "":
		return o, errors.New("--listen takes HOST:PORT, such as 127.0.0.1:4222")
	case len(peers) > 0 && c.String("node") == "":
		return o, errors.New("give this node a name of its own with --node")
	case len(peers) > 0:
		o.Cluster = &natsembed.Cluster{Node: c.String("node"), Listen: c.String("peer-listen"), Peers: peers, Advertise: c.String("advertise")}
	case c.IsSet("node") || c.IsSet("peer-listen") || c.IsSet("advertise"):
		return o, errors.New("a cluster node needs --peers; see `relay nats --help`")
	}
	if file := c.String("nats-token-file"); file != "" {
		if o.Token, err = app.ReadToken(file); err != nil {
			return o, err
		} else if o.Token == "" {
			return o, fmt.Errorf("%s holds no token; remove it and run: relay init --nats-token-file %[1]s", file)
		}
	}
	o.Logger, err = app.Logger(c)
	return o, err
}
