// Package bell wakes a goroutine that has work to look for.
package bell

// A Bell wakes the one goroutine that receives from it. Rings that it has not
// yet heard merge into one.
type Bell chan struct{}

// New returns a bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never waits.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
