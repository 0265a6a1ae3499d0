package testkit

import (
	"context"
	"net"
	"os/exec"
	"sync"
	"testing"
)

func TestASteadyAddressIsFreeAtOnceWhileOtherTestsStartProcesses(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var forks sync.WaitGroup
	defer forks.Wait()
	defer stop()
	for range 4 {
		forks.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command("go", "version").Run()
			}
		})
	}
	for range 400 {
		listener, err := net.Listen("tcp", SteadyAddress())
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
