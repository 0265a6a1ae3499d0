package testkit

import (
	"syscall"
	"time"
)

// CPUTime is how much processor time this process has used. Unlike the clock, it
// says something on a busy machine.
func CPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
