package fanout_test

import (
	"context"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/natsembed"
	"github.com/scenerelay/scenerelay/protocol"
)

func ExampleHub_Own() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "store")
	defer os.RemoveAll(dir)
	server, _ := natsembed.Start(natsembed.Options{Dir: dir})
	defer server.Close()
	hub, _ := fanout.Open(fanout.Options{NATS: []nats.Option{server.InProcess()}})
	defer func() { _ = hub.Close(ctx) }()

	owner, err := hub.Own(ctx, "acme:shop:42", protocol.Claim{}, func(_ context.Context, cmd protocol.Command) error {
		if cmd.Type != protocol.CommandStop {
			return protocol.Refuse("unsupported", "this host can only stop")
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	defer owner.Close()

	for _, typ := range []string{protocol.CommandPause, protocol.CommandStop} {
		result := hub.Send(ctx, fanout.Dispatch{Channel: "acme:shop:42", Command: protocol.Command{Type: typ}})
		fmt.Println(typ, result.Outcome)
	}
	// Output:
	// run:pause refused
	// run:stop handled
}
