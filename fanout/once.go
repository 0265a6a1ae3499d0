package fanout

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// remembered is longer than any copy of a command can be within its deadline.
const remembered = 2 * protocol.CommandTimeout

// A Once gives each command to its handler at most once, and only before its
// deadline. It is safe for concurrent use.
type Once struct {
	Handler protocol.CommandHandler

	mu    sync.Mutex
	calls map[string]*call
	order []*call
}

type call struct {
	id     string
	began  time.Time
	done   chan struct{}
	result protocol.Result
}

type commandIDKey struct{}

// CommandID returns the id of the command that a handler was given ctx for.
func CommandID(ctx context.Context) string {
	id, _ := ctx.Value(commandIDKey{}).(string)
	return id
}

// Do returns the result of the first call with this id, waiting for it if need
// be. The deadline is on this process's [Clock], and ends the handler's context.
func (o *Once) Do(ctx context.Context, id string, deadline float64, cmd protocol.Command) protocol.Result {
	c, first := o.enter(id)
	if first {
		c.result = protocol.ResultOf(o.handle(context.WithValue(ctx, commandIDKey{}, id), deadline, cmd))
		close(c.done)
	}
	<-c.done
	return c.result
}

func (o *Once) enter(id string) (_ *call, first bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if c := o.calls[id]; c != nil {
		return c, false
	}
	for len(o.order) > 0 && time.Since(o.order[0].began) > remembered {
		delete(o.calls, o.order[0].id)
		o.order = o.order[1:]
	}
	if o.calls == nil {
		o.calls = map[string]*call{}
	}
	c := &call{id: id, began: time.Now(), done: make(chan struct{})}
	o.calls[id], o.order = c, append(o.order, c)
	return c, true
}

func (o *Once) handle(ctx context.Context, deadline float64, cmd protocol.Command) (err error) {
	now := time.Now()
	left := min(deadline-Clock(), milliseconds(protocol.CommandTimeout))
	if left <= 0 {
		return protocol.Refuse(protocol.ReasonExpired, "the command reached the box after its deadline")
	}
	ctx, cancel := context.WithDeadline(ctx, now.Add(time.Duration(left*float64(time.Millisecond))))
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the handler panicked: %v", cause)
		}
	}()
	return o.Handler(ctx, cmd)
}
