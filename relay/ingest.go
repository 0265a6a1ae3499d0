package relay

import (
	"context"
	"net/http"
	"runtime"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/protocol"
)

// confirmPatience is how long a producer waits to hear "stored". The CLI never
// resends, and gives up on a bare event after 2 s.
const confirmPatience = 1500 * time.Millisecond

// postEvents is the receiver core, with the body charged to its sender.
func (n *Node) postEvents(w http.ResponseWriter, r *http.Request) {
	v := visitOf(r.Context())
	v.tab = n.openTab(auth.From(r.Context()))
	n.receiver.events(w, r)
	if v.tab != nil {
		v.tab.Close()
	}
}

// append is the sink of a node's receiver.
func (n *Node) append(ctx context.Context, records []protocol.Record) error {
	receipt, err := n.enqueue(auth.From(ctx), records)
	if err != nil {
		return err
	}
	patience := time.NewTimer(confirmPatience)
	defer patience.Stop()
	select {
	case <-receipt.Done():
		// The appends that were confirmed with this one finish first, and their
		// answers are written together, while that code is in the processor's cache.
		runtime.Gosched()
		_, err = receipt.Wait(context.Background())
		return err
	case <-patience.C:
	}
	// The events outlive the request, and so must the charge for them. The hub
	// ends every receipt by the time it has closed.
	v := visitOf(ctx)
	tab := v.tab
	v.tab = nil
	go func() {
		<-receipt.Done()
		tab.Close()
	}()
	if err := n.hub.Failing(); err != nil {
		return err
	}
	return ErrPending
}

func (n *Node) enqueue(a auth.Access, records []protocol.Record) (*fanout.Receipt, error) {
	bytes := 0
	for _, r := range records {
		bytes += len(r.Payload)
	}
	if err := n.allowance.spend(a.ID, bytes); err != nil {
		return nil, err
	}
	return n.hub.Append(a.Channel, records)
}
