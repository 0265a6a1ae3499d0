//go:build unix

package box

import (
	"os"
	"syscall"
)

// unquotable holds the characters that cannot be passed safely in an argument.
const unquotable = ""

// A session, unlike a mere process group, can read a terminal that it inherits.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func (g *group) signal(s os.Signal) {
	_ = syscall.Kill(-g.pid, s.(syscall.Signal)) // the group may have gone
}

func (g *group) alive() bool { return syscall.Kill(-g.pid, 0) == nil }
