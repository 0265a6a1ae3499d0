package protocol_test

import (
	"fmt"

	"github.com/scenerelay/scenerelay/protocol"
)

func Example() {
	known := []byte(`{"type":"assertion","timestamp":1,"runId":"r1","description":"cart is empty","result":false}`)
	newer := []byte(`{"type":"video:saved","timestamp":2}`)
	for _, data := range [][]byte{known, newer} {
		event, err := protocol.DecodeEvent(data)
		if assertion, ok := event.(protocol.Assertion); ok {
			fmt.Println(assertion.Description, assertion.Result)
		} else {
			fmt.Println(err, "but shaped:", protocol.IsEventShaped(data))
		}
	}
	// Output:
	// cart is empty false
	// unknown type "video:saved" but shaped: true
}
