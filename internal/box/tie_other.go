//go:build !linux

package box

import "os/exec"

// startTied starts cmd in a group of its own. Only on Linux does that die with a killed box.
func startTied(cmd *exec.Cmd) (untie func(), _ error) {
	cmd.SysProcAttr = ownGroup()
	return func() {}, cmd.Start()
}

// HideSecrets does nothing: only Linux has a way.
func HideSecrets() error { return nil }
