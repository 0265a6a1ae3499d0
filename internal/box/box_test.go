package box

import (
	"testing"

	"github.com/scenerelay/scenerelay/protocol"
)

// The link can win its claim before the supervisor has launched anything.
func TestACommandBeforeTheFirstLaunchIsEarlyAndCancelsNothing(t *testing.T) {
	for _, kind := range []string{protocol.CommandPause, protocol.CommandResume, protocol.CommandStop} {
		b := newBox(Options{})
		result := protocol.ResultOf(b.actuate(t.Context(), protocol.Command{Type: kind}))
		if result.Reason != protocol.ReasonStarting || b.replay == nil {
			t.Errorf("%s: got %+v, and the next launch is %v", kind, result, b.replay)
		}
	}
}
