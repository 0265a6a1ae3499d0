package testkit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/natsembed"
)

// A Cluster is three NATS nodes in this process.
type Cluster struct {
	Options [3]natsembed.Options
	Nodes   [3]*natsembed.Server
}

// PlanCluster returns a cluster of which no node is started. The token may be empty.
func PlanCluster(t testing.TB, token string) *Cluster {
	c, peers := &Cluster{}, []string{SteadyAddress(), SteadyAddress(), SteadyAddress()}
	for i, peer := range peers {
		c.Options[i] = natsembed.Options{Dir: t.TempDir(), Listen: SteadyAddress(), Token: token, Logger: Quiet,
			Cluster: &natsembed.Cluster{Node: fmt.Sprint("n", i), Listen: peer, Peers: peers}}
	}
	return c
}

// Start starts the given nodes, until the test ends or closes them.
func (c *Cluster) Start(t testing.TB, nodes ...int) {
	t.Helper()
	for _, i := range nodes {
		node, err := natsembed.Start(c.Options[i])
		if err != nil {
			t.Fatal(err)
		}
		c.Nodes[i] = node
		t.Cleanup(func() { _ = node.Close() })
	}
}

// AwaitReady waits until every node has caught up.
func (c *Cluster) AwaitReady(t testing.TB) {
	t.Helper()
	for i, node := range c.Nodes {
		Eventually(t, fmt.Sprintf("NATS node %d is ready", i), func() bool { return node.Ready() == nil })
	}
}

// URL lists every node for a client.
func (c *Cluster) URL() string {
	var urls []string
	for _, o := range c.Options {
		urls = append(urls, "nats://"+o.Listen)
	}
	return strings.Join(urls, ",")
}
