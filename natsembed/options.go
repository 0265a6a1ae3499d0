package natsembed

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	clusterName = "scenerelay"
	routeUser   = "route"
	// routePing finds a frozen or cut-off peer in about six seconds. The default takes 90.
	routePing = 2 * time.Second
	// clientsLeave is how long a node that has handed over spreads the closing of
	// its clients. They are few, and reconnect at once.
	clientsLeave = 50 * time.Millisecond
)

// ErrExposed is wrapped by the error for an address that other machines could
// use without a token.
var ErrExposed = errors.New("without a token")

// Options configure a server. Only Dir is required.
type Options struct {
	// Dir holds the store. It is created if need be.
	Dir string
	// Listen is the host:port for NATS clients; port 0 picks a free one. By
	// default there is none, and only [Server.InProcess] reaches the server.
	Listen string
	// Token, if set, is asked of every client and peer. Without it the server
	// listens only on loopback.
	Token string
	// Cluster, if set, makes the server one node of a cluster. It needs Listen.
	Cluster *Cluster
	// Logger gets the server's warnings and errors. The default is slog.Default().
	Logger *slog.Logger
}

// A Cluster is one node's place among its peers. Nodes may start in any order.
type Cluster struct {
	// Node is this node's name. It must be unique, and stay with Options.Dir.
	Node string
	// Listen is the host:port for peers.
	Listen string
	// Peers lists the host:port of every node. This one's may be among them.
	Peers []string
	// Advertise is the host:port at which peers reach this node, if that is not
	// Listen. Clients are told the same host.
	Advertise string
}

func (o Options) config() (config *server.Options, err error) {
	if o.Dir == "" {
		return nil, errors.New("natsembed: Options.Dir is empty")
	}
	config = &server.Options{JetStream: true, StoreDir: o.Dir, SyncAlways: true, NoSigs: true, DontListen: o.Listen == "",
		Authorization: o.Token, LameDuckDuration: clientsLeave, LameDuckGracePeriod: time.Millisecond}
	if o.Listen != "" {
		if config.Host, config.Port, err = o.listenOn(o.Listen); err != nil {
			return nil, err
		}
	}
	if o.Cluster != nil {
		err = o.join(config)
	}
	return config, err
}

func (o Options) join(config *server.Options) (err error) {
	c := o.Cluster
	switch {
	case c.Node == "" || strings.ContainsAny(c.Node, " \t\r\n"):
		return fmt.Errorf("a cluster node needs a name without spaces, but has %q", c.Node)
	case o.Listen == "" || c.Listen == "":
		return errors.New("a cluster node needs an address for clients and one for peers")
	case len(c.Peers) < 2:
		return errors.New("a cluster needs three nodes to survive losing one; list the address of each")
	}
	config.ServerName = c.Node
	config.Cluster = server.ClusterOpts{Name: clusterName, Advertise: c.Advertise, PingInterval: routePing}
	if config.Cluster.Host, config.Cluster.Port, err = o.listenOn(c.Listen); err != nil {
		return err
	}
	if c.Advertise != "" {
		if config.ClientAdvertise, _, err = splitAddress(c.Advertise); err != nil {
			return err
		}
	}
	var login *url.Userinfo
	if o.Token != "" {
		config.Cluster.Username, config.Cluster.Password, login = routeUser, o.Token, url.UserPassword(routeUser, o.Token)
	}
	for _, peer := range c.Peers {
		if _, _, err := splitAddress(peer); err != nil {
			return err
		}
		config.Routes = append(config.Routes, &url.URL{Scheme: "nats", User: login, Host: peer})
	}
	return nil
}

func (o Options) listenOn(address string) (host string, port int, err error) {
	if host, port, err = splitAddress(address); err != nil {
		return "", 0, err
	}
	if ip, _ := netip.ParseAddr(host); o.Token == "" && !ip.IsLoopback() && host != "localhost" {
		return "", 0, fmt.Errorf("refusing to open NATS on %q %w", address, ErrExposed)
	}
	return host, cmp.Or(port, server.RANDOM_PORT), nil
}

func splitAddress(address string) (string, int, error) {
	host, digits, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || portErr != nil || strings.Contains(host, "/") {
		return "", 0, fmt.Errorf("%q is not an address of the form HOST:PORT", address)
	}
	return host, int(port), nil
}
