package box

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// startTied starts cmd in a group that dies with the box, even if the box is
// killed. The command inherits a pipe, and the kernel is asked to send its group
// SIGKILL when the box's end closes.
func startTied(cmd *exec.Cmd) (untie func(), _ error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	// Scripts take the descriptors up to 9 for their own.
	cmd.SysProcAttr, cmd.ExtraFiles = ownGroup(), append(make([]*os.File, 7), theirs)
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	for _, set := range [][2]int{{unix.F_SETOWN, -cmd.Process.Pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		_, _ = unix.FcntlInt(theirs.Fd(), set[0], set[1]) // the command may have exited already
	}
	return func() { ours.Close() }, nil
}

// HideSecrets keeps other processes of this user, such as the box's command, from
// reading this one's environment and memory.
func HideSecrets() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
