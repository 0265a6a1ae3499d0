package testkit

import (
	"testing"

	"golang.org/x/sys/unix"
)

// FailDisk makes every write of p to a file fail, until repair is called.
func FailDisk(t testing.TB, p *Process) (repair func()) {
	t.Helper()
	var usual unix.Rlimit
	check(t, unix.Prlimit(p.Pid, unix.RLIMIT_FSIZE, nil, &usual))
	check(t, unix.Prlimit(p.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
	return func() { check(t, unix.Prlimit(p.Pid, unix.RLIMIT_FSIZE, &usual, nil)) }
}
