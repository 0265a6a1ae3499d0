package relay_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

func ExampleNewReceiver() {
	printer := relay.SinkFunc(func(_ context.Context, records []protocol.Record) error {
		for _, r := range records {
			fmt.Println("event of run", r.RunID)
		}
		return nil
	})
	mux := http.NewServeMux()
	mux.Handle("/__scenetest/", relay.NewReceiver(relay.ReceiverOptions{
		Sinks: []relay.Sink{printer}, // or relay.NewJSONLSink("events.jsonl")
		OnCommand: func(_ context.Context, cmd protocol.Command) error {
			fmt.Println("command", cmd.Type)
			return nil
		},
	}))

	post := func(path, body string) {
		mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	}
	post("/__scenetest/events", `{"type":"run:start","timestamp":1,"runId":"r1","sceneCount":3}`)
	post("/__scenetest/commands", `{"type":"run:stop"}`)
	// Output:
	// event of run r1
	// command run:stop
}
