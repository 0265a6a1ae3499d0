package testkit

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

// A Puppet is a box's command, with the test playing the CLI. It needs sh.
type Puppet struct {
	// Command must be run with Stdin, and its output given to Launch.
	Command []string
	Stdin   *os.File
	strings *os.File
}

// NewPuppet returns a command that says how it was started, and then waits. prelude
// is shell code that runs first.
func NewPuppet(t testing.TB, prelude string) *Puppet {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { w.Close(); r.Close() })
	return &Puppet{Stdin: r, strings: w, Command: []string{"sh", "-c", prelude + `
		IFS='|'; echo "launch|$$|$SCENETEST_REPORT_URL|$SCENETEST_COMMAND_FILE|$*"; read -r status; exit "$status"`, "puppet"}}
}

// Exit makes the running launch exit.
func (p *Puppet) Exit(status int) { Must(fmt.Fprintln(p.strings, status)) }

// A Launch is one execution of a puppet.
type Launch struct {
	PID              int
	URL, CommandFile string
	// Args are joined by '|'.
	Args string
}

// Launch waits for the nth launch, from 1, of the puppet that prints to o.
func (o *Output) Launch(t testing.TB, n int) Launch {
	t.Helper()
	fields := strings.SplitN(o.Await(t, fmt.Sprintf(`(?:(?s:.*?)launch\|(.*)\n){%d}`, n)), "|", 4)
	return Launch{Must(strconv.Atoi(fields[0])), fields[1], fields[2], fields[3]}
}

// Commands returns what is in the launch's command file.
func (l Launch) Commands() string { return string(Must(os.ReadFile(l.CommandFile))) }

// RunEnd returns the run:end of a made-up run.
func RunEnd(run string) string {
	return fmt.Sprintf(`{"type":"run:end","timestamp":9000,"runId":%q,"duration":1,"summary":{"scenes":1,"completed":1,"failed":0,`+
		`"assertions":{"total":0,"passed":0,"failed":0},"warnings":0,"consoleErrors":0}}`, run)
}
