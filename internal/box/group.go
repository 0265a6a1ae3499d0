package box

import (
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
)

// A group is a command with all the processes that it starts.
type group struct {
	pid    int
	reaped atomic.Bool
	// exited is closed once status is set and the rest of the group is killed.
	exited chan struct{}
	status int
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	untie, err := startTied(cmd)
	if err != nil {
		return nil, err
	}
	g := &group{pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		defer close(g.exited)
		defer untie()
		_ = cmd.Wait() // the status says it all
		g.reaped.Store(true)
		g.status = cmd.ProcessState.ExitCode()
		if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			g.status = 128 + int(wait.Signal())
		}
		g.signal(os.Kill) // a leftover would hold its ports against a replay
	}()
	return g, nil
}
