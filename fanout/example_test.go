package fanout_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/natsembed"
	"github.com/scenerelay/scenerelay/protocol"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	server, err := natsembed.Start(natsembed.Options{Dir: dir})
	check(err)
	defer server.Close()
	hub, err := fanout.Open(fanout.Options{NATS: []nats.Option{server.InProcess()}})
	check(err)
	defer hub.Close(ctx)

	event, err := protocol.NewRecord([]byte(`{"type":"run:start","timestamp":1,"runId":"r1","sceneCount":3}`), 0)
	check(err)
	receipt, err := hub.Append("acme:shop:42", []protocol.Record{event, event}) // the resend is dropped
	check(err)
	_, err = receipt.Wait(ctx)
	check(err)

	viewer, err := hub.Watch(ctx, "acme:shop:42", fanout.From{})
	check(err)
	defer viewer.Close()
	block, err := viewer.Next(ctx)
	check(err)
	for _, payload := range block.Events() {
		fmt.Printf("%s\n", payload)
	}
	// Output: {"type":"run:start","timestamp":1,"runId":"r1","sceneCount":3}
}
