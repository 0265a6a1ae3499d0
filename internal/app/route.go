package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/client"
)

// RouteFlags are the flags that [OpenRoute] reads.
func RouteFlags() []cli.Flag {
	return append(ClientFlags(), NATSFlags("`URLS` of NATS servers, to use in place of a relay")...)
}

// A Route is a command's way to the cluster: through relays, or straight to NATS.
// One of the two is set.
type Route struct {
	Relays *client.Client
	Hub    *fanout.Hub
}

// OpenRoute follows --url or --nats, and does not wait for a connection. One that
// is typed outranks the other in the environment.
func OpenRoute(c *cli.Command, log *slog.Logger) (r Route, err error) {
	direct := c.String("nats") != ""
	if direct && c.IsSet("url") {
		typed := func(flag string) bool { return c.String(flag) != os.Getenv(EnvPrefix+strings.ToUpper(flag)) }
		if direct = typed("nats"); direct == typed("url") {
			return r, errors.New("give --url or --nats, not both")
		}
	}
	if !direct {
		r.Relays, err = Client(c)
		return r, err
	}
	o, err := HubOptions(c)
	if err != nil {
		return r, err
	}
	o.Logger = cmp.Or(log, slog.New(slog.DiscardHandler))
	r.Hub, err = fanout.Open(o)
	return r, err
}

// Close does not wait for events that are not yet stored.
func (r Route) Close() {
	if r.Hub != nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.Hub.Close(ctx) // whoever appended them has their receipts
	}
}
