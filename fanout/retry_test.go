package fanout

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cenkalti/backoff/v7"
)

func TestARequestThatIsAlwaysSlowGetsThroughInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := persist(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, sleep(ctx, 7*time.Second) }); err != nil {
			t.Fatal(err)
		}
	})
}

func TestGivingUpReportsOnlyTheCause(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for failure, want := range map[error]error{backoff.Permanent(ErrConflict): ErrConflict, ErrConflict: context.Canceled} {
		if _, err := persist(ctx, func(context.Context) (struct{}, error) { return struct{}{}, failure }); err == nil || err.Error() != want.Error() {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
