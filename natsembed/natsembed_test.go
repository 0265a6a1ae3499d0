package natsembed_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/natsembed"
)

func jetStream(t *testing.T, url string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	nc, err := nats.Connect(url, append(options, nats.Timeout(testkit.Patience))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	return testkit.Must(jetstream.New(nc))
}

func TestStoreOutlivesTheServerAndHasOneOwner(t *testing.T) {
	dir, ctx := t.TempDir(), testkit.Context(t)
	first := testkit.NATSAt(t, dir, "")
	js := jetStream(t, "", first.InProcess())
	testkit.Must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "S"}))
	testkit.Must(js.Publish(ctx, "S", []byte("kept")))
	if _, err := natsembed.Start(natsembed.Options{Dir: dir}); !errors.Is(err, natsembed.ErrLocked) {
		t.Fatalf("a second server on the folder: %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	js = jetStream(t, "", testkit.NATSAt(t, dir, "").InProcess())
	if m := testkit.Must(testkit.Must(js.Stream(ctx, "S")).GetMsg(ctx, 1)); string(m.Data) != "kept" {
		t.Fatalf("read %q", m.Data)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	taken := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	const free = "127.0.0.1:0"
	peers := []string{testkit.SteadyAddress(), testkit.SteadyAddress()}
	for _, c := range []struct {
		listen  string
		cluster *natsembed.Cluster
		want    string
	}{
		{":0", nil, "without a token"},
		{"4222", nil, "HOST:PORT"},
		{"127.0.0.1:70000", nil, "HOST:PORT"},
		{taken.Addr().String(), nil, taken.Addr().String()},
		{free, &natsembed.Cluster{Node: "a", Listen: "0.0.0.0:0", Peers: peers}, "without a token"},
		{free, &natsembed.Cluster{Node: "a", Listen: taken.Addr().String(), Peers: peers}, taken.Addr().String()},
		{free, &natsembed.Cluster{Listen: free, Peers: peers}, "needs a name"},
		{free, &natsembed.Cluster{Node: "a", Listen: free}, "three nodes"},
		{free, &natsembed.Cluster{Node: "a", Listen: free, Peers: []string{peers[0], "nats://" + peers[1]}}, "HOST:PORT"},
		{"", &natsembed.Cluster{Node: "a", Listen: free, Peers: peers}, "an address for clients"},
	} {
		dir := t.TempDir()
		_, err := natsembed.Start(natsembed.Options{Dir: dir, Listen: c.listen, Cluster: c.cluster, Logger: testkit.Quiet})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Fatalf("%q, %+v: got %v, want %q", c.listen, c.cluster, err, c.want)
		}
		testkit.NATSAt(t, dir, "") // the folder is free again
	}
}

func TestTokenIsAskedOfClientsOnTheSocket(t *testing.T) {
	server := testkit.Must(natsembed.Start(natsembed.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: "s3cret", Logger: testkit.Quiet}))
	defer server.Close()
	for _, token := range []string{"", "wrong"} {
		if _, err := nats.Connect(server.URL(), nats.Token(token), nats.Timeout(testkit.Patience)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("with the token %q: %v", token, err)
		}
	}
	jetStream(t, server.URL(), nats.Token("s3cret"))
	jetStream(t, "", server.InProcess())
}

func TestCreatingStreamsIsNoFault(t *testing.T) {
	server := testkit.NATS(t)
	js := jetStream(t, server.URL())
	for i := range 50 {
		testkit.Must(js.CreateStream(testkit.Context(t), jetstream.StreamConfig{Name: "S" + strconv.Itoa(i)}))
		if err := server.Ready(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestClosingALeaderHandsOver(t *testing.T) {
	t.Parallel()
	const token = "t0ken/with:odd@marks"
	c := testkit.PlanCluster(t, token)
	var log testkit.Output
	c.Options[0].Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if c.Start(t, 0); c.Nodes[0].Ready() == nil {
		t.Fatal("a node without peers calls itself ready")
	}
	c.Start(t, 1, 2)
	c.AwaitReady(t)
	// A request that meets an election is never answered, so each gets a short turn.
	ask := func(js jetstream.JetStream, fits func(*jetstream.StreamInfo) bool) (info *jetstream.StreamInfo) {
		testkit.Eventually(t, "the stream has a leader", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			stream, err := js.Stream(ctx, "S")
			if errors.Is(err, jetstream.ErrStreamNotFound) {
				_, _ = js.CreateStream(ctx, jetstream.StreamConfig{Name: "S", Replicas: 3})
			}
			if err != nil {
				return false
			}
			if info = stream.CachedInfo(); info.State.Msgs == 0 {
				_, _ = js.Publish(ctx, "S", []byte("kept"), jetstream.WithMsgID("once"))
			}
			return info.Cluster.Leader != "" && fits(info)
		})
		return info
	}
	// With no handover the others take the old leader's word for over three seconds.
	// A busy machine only takes more tries.
	testkit.Eventually(t, "a leader is replaced at once", func() bool {
		old := ask(jetStream(t, c.URL(), nats.Token(token)), func(info *jetstream.StreamInfo) bool { return info.State.Msgs > 0 }).Cluster.Leader
		c.AwaitReady(t)
		i := int(old[1] - '0')
		js := jetStream(t, c.Nodes[(i+1)%3].URL(), nats.Token(token))
		testkit.Must(0, c.Nodes[i].Close())
		closed := time.Now()
		if info := ask(js, func(info *jetstream.StreamInfo) bool { return info.Cluster.Leader != old }); info.State.Msgs != 1 {
			t.Fatalf("after %s closed there are %d messages", old, info.State.Msgs)
		}
		quick := time.Since(closed) < 2*time.Second
		if !quick {
			c.Start(t, i)
		}
		return quick
	})
	if strings.Contains(log.String(), "t0ken") {
		t.Fatalf("the log shows the token:\n%s", log.String())
	}
}

func TestPeerWithAnotherTokenIsKeptOut(t *testing.T) {
	t.Parallel()
	c := testkit.PlanCluster(t, "right")
	var log testkit.Output
	c.Options[1].Token, c.Options[0].Logger = "wrong", slog.New(slog.NewTextHandler(&log, nil))
	c.Start(t, 0, 1)
	log.Await(t, "(?i)authentication error|authorization violation")
	if c.Nodes[1].Ready() == nil {
		t.Fatal("the stranger joined")
	}
}

func exampleAddresses(n int) (addresses []string) {
	for range n {
		addresses = append(addresses, testkit.SteadyAddress())
	}
	return addresses
}
