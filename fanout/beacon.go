package fanout

import "sync"

// A beacon wakes all who wait on it each time it fires. The zero value is ready.
type beacon struct {
	mu sync.Mutex
	c  chan struct{}
}

// next returns a channel that the next fire closes.
func (b *beacon) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

func (b *beacon) fire() {
	if c := b.take(); c != nil {
		close(c)
	}
}

// take is the first half of fire: it returns the channel that the present
// waiters hold, for the caller to close, or nil if there are none.
func (b *beacon) take() chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.c
	b.c = nil
	return c
}

func (b *beacon) awaited() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.c != nil
}

// offer sends v if c has room.
func offer[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}

// nudge wakes the receiver of a channel with a buffer of one, without waiting.
func nudge(c chan<- struct{}) { offer(c, struct{}{}) }
