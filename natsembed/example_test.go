package natsembed_test

import (
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scenerelay/scenerelay/natsembed"
)

func ExampleStart() {
	dir, _ := os.MkdirTemp("", "store")
	defer os.RemoveAll(dir)

	server, err := natsembed.Start(natsembed.Options{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	nc, err := nats.Connect("", server.InProcess())
	if err != nil {
		log.Fatal(err)
	}
	defer nc.Close()
	fmt.Println(nc.IsConnected(), server.Health())
	// Output: true <nil>
}

// Each node would be a process on a machine of its own.
func ExampleCluster() {
	dir, _ := os.MkdirTemp("", "cluster")
	defer os.RemoveAll(dir)

	peers := exampleAddresses(3) // such as "nats-1:6222"
	var nodes []*natsembed.Server
	for i, address := range peers {
		name := fmt.Sprint("nats-", i+1)
		node, err := natsembed.Start(natsembed.Options{
			Dir: filepath.Join(dir, name), Listen: "127.0.0.1:0", Token: "a long random token",
			Cluster: &natsembed.Cluster{Node: name, Listen: address, Peers: peers},
			Logger:  slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Fatal(err)
		}
		defer node.Close()
		nodes = append(nodes, node)
	}
	for i, node := range nodes {
		for node.Ready() != nil {
			time.Sleep(50 * time.Millisecond)
		}
		fmt.Println("node", i+1, "is ready")
	}
	// Output:
	// node 1 is ready
	// node 2 is ready
	// node 3 is ready
}
