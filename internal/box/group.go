package box

import (
	"os"
	"os/exec"
	"syscall"
)

// A group is a command with all the processes that it starts. It must be closed.
type group struct {
	pid   int
	untie func()
	// exited is closed once the command itself has exited, and status is set.
	exited chan struct{}
	status int
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	untie, err := startTied(cmd)
	if err != nil {
		return nil, err
	}
	g := &group{pid: cmd.Process.Pid, untie: untie, exited: make(chan struct{})}
	go func() {
		defer close(g.exited)
		_ = cmd.Wait() // the status says it all
		g.status = cmd.ProcessState.ExitCode()
		if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			g.status = 128 + int(wait.Signal())
		}
	}()
	return g, nil
}

// close kills what is left, which would hold its ports against a replay.
func (g *group) close() {
	g.signal(os.Kill)
	g.untie()
}
