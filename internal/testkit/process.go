package testkit

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
)

// binDir holds the commands, built once for each test binary.
var binDir string

var build = sync.OnceValue(func() error {
	binDir = Must(os.MkdirTemp("", "scenerelay-bin"))
	cmd := exec.Command("go", "build", "-o", binDir+string(filepath.Separator), "./cmd/...")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the commands: %w\n%s", err, out)
	}
	return nil
})

// Main is the TestMain of a package that calls [Binary].
// Its tests mostly wait for processes, so by default more run at once than there are cores.
func Main(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4))) // the flag exists
	status := m.Run()
	if binDir != "" {
		_ = os.RemoveAll(binDir)
	}
	os.Exit(status)
}

// Binary returns the path of "relay" or "coordinator", built from this tree.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(binDir, name)
}

// An Output collects what a process prints. It is safe for concurrent use.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Await waits for a pattern, and returns its last group, or all of it.
func (o *Output) Await(t testing.TB, pattern string) string {
	t.Helper()
	var match []string
	re := regexp.MustCompile(pattern)
	Eventually(t, "the process prints "+pattern, func() bool {
		match = re.FindStringSubmatch(o.String())
		return match != nil
	})
	return match[len(match)-1]
}

// A Process is a running command.
type Process struct {
	*os.Process
	Stdout, Stderr Output
	// Exited is closed when it has.
	Exited <-chan struct{}
	status int
}

// Start runs cmd, and kills it when the test ends. A failed test logs what it printed.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	exited := make(chan struct{})
	p := &Process{Exited: exited}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.Stdout, &p.Stderr, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.Process = cmd.Process
	go func() {
		_ = cmd.Wait()
		p.status = cmd.ProcessState.ExitCode()
		close(exited)
	}()
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			out := p.Stdout.String() + p.Stderr.String()
			t.Logf("%q printed:\n%s", cmd.Args, out[max(len(out)-4000, 0):])
		}
	})
	return p
}

// Command starts "relay" or "coordinator".
func Command(t testing.TB, name string, args ...string) *Process {
	t.Helper()
	return Start(t, exec.Command(Binary(t, name), args...))
}

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.Exited
}

// Wait returns the exit status.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.Exited:
	case <-time.After(2 * Patience):
		t.Fatal("the process did not exit")
	}
	return p.status
}

// Serve starts `relay serve` on a free port, unless args name one, and returns its URL.
func Serve(t testing.TB, dataDir string, args ...string) (*Process, string) {
	t.Helper()
	cmd := exec.Command(Binary(t, "relay"), append([]string{"serve", "--data", dataDir}, args...)...)
	cmd.Env = append(os.Environ(), "RELAY_LISTEN=127.0.0.1:0")
	p := Start(t, cmd)
	return p, p.Stdout.Await(t, `listening on (\S+)\n`)
}
