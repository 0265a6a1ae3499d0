package box

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// unquotable holds what cmd.exe would act on: Windows starts npx.cmd through it.
const unquotable = `"%!^&|<>`

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// signal kills the process tree: Windows has no gentler signal for it. Once the
// command has exited its id may be someone else's.
func (g *group) signal(os.Signal) {
	if g.alive() {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(g.pid)).Run() // the tree may have gone
	}
}

func (g *group) alive() bool {
	select {
	case <-g.exited:
		return false
	default:
		return true
	}
}
