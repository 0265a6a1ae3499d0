package fanout_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
)

func TestPresenceCountsPeopleAcrossHubs(t *testing.T) {
	url := testkit.NATS(t).URL()
	join := func(channel string) (_ *fanout.Presence, expect func(people, tabs int), stop func()) {
		p := testkit.Hub(t, fanout.Options{URL: url}).Presence(channel)
		ctx, cancel := context.WithCancel(t.Context())
		var count atomic.Value
		var running sync.WaitGroup
		running.Go(func() { _ = p.Run(ctx, func(c fanout.Headcount) { count.Store(c) }) })
		t.Cleanup(running.Wait)
		return p, func(people, tabs int) {
			t.Helper()
			want := fanout.Headcount{People: people, Tabs: tabs}
			testkit.Eventually(t, fmt.Sprintf("the count is %+v", want), func() bool { return count.Load() == want })
		}, cancel
	}
	a, expectOnA, _ := join("a.b *")
	a.Enter("ann")
	leave := a.Enter("bob")
	expectOnA(2, 2)
	elsewhere, expectElsewhere, _ := join("a")
	elsewhere.Enter("cy")

	b, expectOnB, stopB := join("a.b *")
	b.Enter("ann")
	expectOnA(2, 3)
	expectOnB(2, 3)
	leave()
	expectOnB(1, 2)
	crowd, _, stopCrowd := join("a.b *")
	for i := range 3000 {
		crowd.Enter(fmt.Sprint(i))
	}
	expectOnA(3001, 3002)
	stopCrowd()
	stopB()
	expectOnA(1, 1)
	expectElsewhere(1, 1)
}
