package fanout

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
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
