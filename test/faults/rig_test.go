//go:build unix && (faults || browser)

package faults

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A member is one process of a rig, through all of its lives.
type member struct {
	t         *testing.T
	name, url string // url is where it answers probe
	probe     string
	dir       string // a NATS node's store
	argv      []string
	process   *testkit.Process
	// lives counts its starts, and serving is true from when it is ready until it is harmed.
	lives   atomic.Int64
	serving atomic.Bool
}

func (m *member) start() {
	m.lives.Add(1)
	cmd := exec.Command(m.argv[0], m.argv[1:]...)
	m.process = testkit.Start(m.t, cmd)
}

func (m *member) signal(s syscall.Signal) {
	m.serving.Store(false)
	if err := m.process.Signal(s); err != nil {
		m.t.Fatalf("%s is gone: %v", m.name, err)
	}
}

func (m *member) kill() {
	m.signal(syscall.SIGKILL)
	<-m.process.Exited
}

func (m *member) stop() {
	m.signal(syscall.SIGTERM)
	if status := m.process.Wait(m.t); status != 0 {
		m.t.Fatalf("%s exited %d on SIGTERM", m.name, status)
	}
}

var prober = &http.Client{Timeout: 2 * time.Second}

func (m *member) ready() bool {
	res, err := prober.Get(m.url + m.probe)
	return err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK
}

func (m *member) awaitReady() {
	m.t.Helper()
	testkit.Eventually(m.t, m.name+" is ready", m.ready)
	m.serving.Store(true)
}

// A rig is the compose cluster as plain processes, with a link that the test
// owns between each pair of NATS nodes.
type rig struct {
	t                           *testing.T
	nodes, relays, coordinators []*member
	links                       [3][3]*link
	// relay is the command under test, and store its flags that reach NATS.
	relay string
	store []string
	token string
	js    jetstream.JetStream
}

type rigOptions struct {
	// relay and natsServer, if set, replace this tree's `relay` and `relay nats`.
	relay, natsServer string
}

// newRig returns a rig of which nothing is started.
func newRig(t *testing.T, o rigOptions) *rig {
	secretFile, natsToken := testkit.SecretFile(t), "t"+strings.TrimSpace(auth.NewSecret())
	tokenFile := testkit.WriteFile(t, "nats.token", natsToken)
	r := &rig{t: t, relay: testkit.Binary(t, "relay"), token: testkit.Token(secretFile, "*", "view,command,box")}
	nodeCommand := r.relay
	if o.relay != "" {
		r.relay = o.relay
	}
	add := func(group *[]*member, kind, address string, argv ...string) *member {
		m := &member{t: t, name: fmt.Sprint(kind, "-", len(*group)), url: "http://" + address, probe: "/readyz", argv: argv}
		*group = append(*group, m)
		return m
	}

	var urls []string
	routes := []string{testkit.SteadyAddress(), testkit.SteadyAddress(), testkit.SteadyAddress()}
	// Nodes tell each other of this address, so that they find no way round the links.
	deadEnd := newLink(t, "")
	for i, route := range routes {
		name, dir, listen, health := fmt.Sprint("nats-", i), t.TempDir(), testkit.SteadyAddress(), testkit.SteadyAddress()
		urls = append(urls, "nats://"+listen)
		peers := slices.Clone(routes)
		for j := range peers {
			if j != i {
				r.links[i][j] = newLink(t, routes[j])
				peers[j] = r.links[i][j].address()
			}
		}
		m := add(&r.nodes, "nats", health, nodeCommand, "nats", "--node", name, "--data", dir, "--listen", listen, "--peer-listen", route,
			"--health-listen", health, "--peers", strings.Join(peers, ","), "--advertise", deadEnd.address(), "--nats-token-file", tokenFile)
		if m.dir = dir; o.natsServer != "" {
			m.probe, m.argv = "/healthz", []string{o.natsServer, "-c", stockConfig(t, strings.NewReplacer(
				"NAME", name, "DIR", dir, "TOKEN", natsToken, "0.0.0.0:4222", listen, "127.0.0.1:8222", health,
				"listen: 0.0.0.0:6222", "listen: "+route+"\n  advertise: "+deadEnd.address(),
				"nats-1:6222", peers[0], "nats-2:6222", peers[1], "nats-3:6222", peers[2]))}
		}
	}
	r.store = []string{"--nats", strings.Join(urls, ","), "--nats-token-file", tokenFile}
	for range 3 {
		listen := testkit.SteadyAddress()
		add(&r.relays, "relay", listen, slices.Concat([]string{r.relay, "serve", "--listen", listen, "--secret-file", secretFile}, r.store)...)
	}
	for range 2 {
		listen := testkit.SteadyAddress()
		add(&r.coordinators, "coordinator", listen, slices.Concat([]string{testkit.Binary(t, "coordinator"), "serve", "--listen", listen}, r.store)...)
	}
	nc := testkit.Must(nats.Connect(r.store[1], nats.Token(natsToken), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond)))
	t.Cleanup(nc.Close)
	r.js = testkit.Must(jetstream.New(nc))
	return r
}

// stockConfig fills in the settings that the manual gives for stock servers.
func stockConfig(t *testing.T, values *strings.Replacer) string {
	text := testkit.Must(os.ReadFile(testkit.Root("deploy", "nats-server.conf")))
	return testkit.WriteFile(t, "nats.conf", values.Replace(string(text)))
}

// goBuild builds a command with this module's dependencies.
func goBuild(t *testing.T, args ...string) string {
	binary := filepath.Join(t.TempDir(), "command")
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", binary}, args)...)
	cmd.Dir = testkit.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go build %q: %v\n%s", args, err, out)
	}
	return binary
}

// startRig starts relays before their store, which must not matter.
func startRig(t *testing.T, o rigOptions) *rig {
	r := newRig(t, o)
	for _, m := range slices.Backward(r.members()) {
		m.start()
	}
	r.awaitReady()
	return r
}

func (r *rig) members() []*member { return slices.Concat(r.nodes, r.relays, r.coordinators) }

// awaitReady waits until the cluster can again lose any one member.
func (r *rig) awaitReady() {
	r.t.Helper()
	for _, m := range r.members() {
		m.awaitReady()
	}
	r.log()
}

// log returns the state of the log once all of its replicas are in touch.
func (r *rig) log() (info *jetstream.StreamInfo) {
	r.t.Helper()
	testkit.Eventually(r.t, "the log has a leader and two current followers", func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		stream, err := r.js.Stream(ctx, "SCENETEST")
		if err != nil {
			return false
		}
		info = stream.CachedInfo()
		return info.Cluster.Leader != "" && len(info.Cluster.Replicas) == 2 &&
			!slices.ContainsFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current || p.Active > 2*time.Second })
	})
	return info
}

// leader returns the index of the node that leads the log.
func (r *rig) leader() int {
	name := r.log().Cluster.Leader
	return slices.IndexFunc(r.nodes, func(m *member) bool { return m.name == name })
}

// isolate cuts a node off from its peers, but not from its clients, or heals that.
func (r *rig) isolate(node int, cut bool) {
	for peer := range r.nodes {
		if peer != node {
			r.links[node][peer].set(cut)
			r.links[peer][node].set(cut)
		}
	}
}

func (r *rig) channelURL(relay int, channel, route string) string {
	return r.relays[relay].url + "/c/" + channel + route
}

func (r *rig) bearer() []string { return []string{"Authorization", "Bearer " + r.token} }
