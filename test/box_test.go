//go:build unix

package test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// A puppetBox is a `relay box` process on the channel "c", with the test as its CLI.
type puppetBox struct {
	*testkit.Process
	*testkit.Puppet
	testkit.Launch
}

func startPuppetBox(t *testing.T, prelude string, env []string, flags ...string) puppetBox {
	t.Helper()
	puppet := testkit.NewPuppet(t, prelude)
	cmd := exec.Command(testkit.Binary(t, "relay"), slices.Concat([]string{"box", "--channel", "c"}, flags, []string{"--"}, puppet.Command)...)
	cmd.Stdin, cmd.Env = puppet.Stdin, slices.Concat(os.Environ(), []string{"RELAY_DATA=" + t.TempDir()}, env)
	p := testkit.Start(t, cmd)
	return puppetBox{p, puppet, p.Stdout.Launch(t, 1)}
}

func (b puppetBox) expectStatus(t *testing.T, want int) {
	t.Helper()
	if got := b.Wait(t); got != want {
		t.Errorf("the box exited %d, want %d", got, want)
	}
}

// expectRunOnce checks that the run "r" holds the first n made-up events, and
// only the box's facts beside them. It returns how many events follow those.
func expectRunOnce(t *testing.T, url string, n int) (more int) {
	t.Helper()
	var got []string
	for line := range strings.Lines(testkit.Call(t, http.MethodGet, url+"/c/c/runs/r/events.jsonl", "").Body) {
		if typ := protocol.TypeOf([]byte(line)); typ != protocol.TypeLaunch && typ != protocol.TypeExit {
			got = append(got, strings.TrimSpace(line))
		}
	}
	if len(got) < n || !slices.Equal(got, testkit.Payloads(testkit.Run("r", 0, len(got)))) {
		t.Fatalf("the run's %d events are not the %d that were accepted, once and in order", len(got), n)
	}
	return len(got) - n
}

func TestBoxLosesNothingWhenItsRelayIsKilledTwice(t *testing.T) {
	t.Parallel()
	data, address := t.TempDir(), testkit.SteadyAddress()
	relay, url := testkit.Serve(t, data, "--listen", address)
	b := startPuppetBox(t, "", nil, "--url", url, "--drain", "1m")
	for n := 0; n < 10_000; n += 50 {
		testkit.Post(t, b.URL, testkit.Batch(testkit.Run("r", n, n+50)))
		switch n {
		case 1500, 6000: // so that each kill finds the box connected and busy
			testkit.Eventually(t, "the relay is ready", func() bool { return testkit.Call(t, http.MethodGet, url+"/readyz", "").Status == http.StatusOK })
			viewer := testkit.View(t, url+"/c/c/events")
			viewer.Until(t, fmt.Sprintf(`"check %d"`, n))
			viewer.Close()
		case 2500, 7000:
			relay.Kill()
		case 4500, 9500:
			relay, _ = testkit.Serve(t, data, "--listen", address)
		}
	}
	b.Exit(0)
	b.expectStatus(t, 0)
	if more := expectRunOnce(t, url, 10_000); more != 0 {
		t.Errorf("%d events too many", more)
	}
}

func TestBoxLosesNothingWhenItIsKilledAndRestarted(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	_, url := testkit.Serve(t, t.TempDir())
	line := testkit.NewLine(t, url)
	accepted := 0
	for _, killAt := range []int{3000, 7000} {
		b := startPuppetBox(t, "", nil, "--url", line.URL, "--data", data)
		for ; ; accepted += 50 {
			switch accepted {
			case killAt - 1000: // from here on the box hears no acknowledgement
				line.Freeze(true)
			case killAt:
				go b.Kill()
			}
			res, err := testkit.HTTP.Post(b.URL, "", strings.NewReader(testkit.Batch(testkit.Run("r", accepted, accepted+50))))
			if err != nil {
				break
			}
			if res.Body.Close(); res.StatusCode != http.StatusOK {
				t.Fatalf("the box answered %s", res.Status)
			}
		}
		line.Freeze(false)
		b.Wait(t)
	}
	if status := testkit.Command(t, "relay", "box", "--url", url, "--channel", "c", "--data", data, "--drain", "1m", "--", "true").Wait(t); status != 0 {
		t.Fatalf("the last box exited %d", status)
	}
	if more := expectRunOnce(t, url, accepted); more > 50 { // the batch that the kill left unanswered
		t.Errorf("%d events too many", more)
	}
}

func TestBoxPassesOutputThroughAndKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	secret, home := testkit.SecretFile(t), t.TempDir()
	_, url := testkit.Serve(t, t.TempDir(), "--secret-file", secret)
	token := testkit.Token(secret, "c", "box")
	b := startPuppetBox(t, "env; echo to stderr >&2", []string{"RELAY_TOKEN=" + token, "COPY=Bearer " + token, "RELAY_NATS=nats://u:hunter2@127.0.0.1:1",
		"RELAY_NATS_CREDS=hunter2", "SCENETEST_REPORT_TOKEN=hunter2", "SCENETEST_REPORT_URL=hunter2", "SCENETEST_COMMAND_FILE=hunter2",
		"KEPT=yes", "RELAY_DATA=", "HOME=" + home, "XDG_CACHE_HOME="}, "--url", url, "--log-level", "error") // a slow relay is logged
	b.Exit(42)
	b.expectStatus(t, 42)
	if out := b.Stdout.String(); strings.Contains(out, token) || strings.Contains(out, "hunter2") || !strings.Contains(out, "KEPT=yes") {
		t.Error("the command's environment has a secret, or lacks KEPT")
	}
	if got := b.Stderr.String(); got != "to stderr\n" || !strings.HasPrefix(b.CommandFile, home) {
		t.Errorf("standard error has %q, and the command file is %s", got, b.CommandFile)
	}
}

func TestBoxTakesItsCommandsProcessesWithIt(t *testing.T) {
	t.Parallel()
	_, url := testkit.Serve(t, t.TempDir())
	for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		if signal == syscall.SIGKILL && runtime.GOOS != "linux" {
			continue
		}
		fifo := filepath.Join(t.TempDir(), "fifo")
		testkit.Must(0, syscall.Mkfifo(fifo, 0o600))
		// Like the CLI, the command takes a stop for a success.
		b := startPuppetBox(t, `trap 'exit 0' TERM; sleep 600 >'`+fifo+`' &`, nil, "--url", url, "--stay")
		leftover := testkit.Must(os.Open(fifo))
		testkit.Post(t, b.URL, testkit.Event(signal.String(), 0))
		testkit.Must(0, b.Signal(signal))
		b.expectStatus(t, status)
		testkit.Must(io.ReadAll(leftover)) // it ends when sleep has died
		leftover.Close()
	}
	testkit.View(t, url+"/c/c/events?since=start").Until(t, `"status":0,"cause":"interrupted"`)
}

func TestInterruptedBoxWaitsForTheCLIBehindAWrapper(t *testing.T) {
	t.Parallel()
	_, url := testkit.Serve(t, t.TempDir())
	b := startPuppetBox(t, `trap 'echo wrapper gone; exit 9' TERM; (trap '' TERM; echo ready; exec sleep 600) &`, nil, "--url", url)
	b.Stdout.Await(t, "ready")
	testkit.Post(t, b.URL, testkit.Event("r", 0))
	testkit.Must(0, b.Signal(syscall.SIGTERM))
	b.Stdout.Await(t, "wrapper gone")
	testkit.Post(t, b.URL, testkit.RunEnd("r"))
	b.expectStatus(t, 9)
	testkit.View(t, url+"/c/c/events").Until(t, "run:end")
}

func TestCoordinatorSaysHowACommandEnded(t *testing.T) {
	t.Parallel()
	nats := testkit.NATS(t).URL()
	_, url := testkit.Serve(t, t.TempDir(), "--nats", nats)
	expect := func(p *testkit.Process, status int, text string) {
		t.Helper()
		if got := p.Wait(t); got != status || !strings.Contains(p.Stdout.String()+p.Stderr.String(), text) {
			t.Errorf("it exited %d with %q %q, want %d with %q", got, p.Stdout.String(), p.Stderr.String(), status, text)
		}
	}
	send := func(args ...string) *testkit.Process {
		return testkit.Command(t, "coordinator", append([]string{"send", "--channel", "c"}, args...)...)
	}
	routes := [][]string{{"--url", url}, {"--nats", nats}}
	var held []*testkit.Process
	for _, route := range routes {
		expect(send(append(route, "run:stop")...), 3, "no owner: no box has claimed")
		held = append(held, send(append(route, "run:pause", "--hold", "1m")...))
		held[len(held)-1].Stderr.Await(t, "Waiting")
	}
	viewer, line := testkit.View(t, url+"/c/c/events"), testkit.NewLine(t, url)
	b := startPuppetBox(t, "", nil, "--url", line.URL, "--name", "ci-\x1b[2J7", "--revision", "4f2a9c1", "--teams", "english")
	testkit.Post(t, b.URL, testkit.Event("r", 0))
	testkit.Post(t, url+"/c/boxless/events", testkit.Event("r", 0))
	for i, route := range routes {
		expect(held[i], 0, "run:pause was handled")
		expect(send(append(route, "run:replay", "--team", "x")...), 2, "refused: there is no team")
		list := testkit.Command(t, "coordinator", append([]string{"list"}, route...)...)
		expect(list, 0, "boxless  no box")
		list.Stdout.Await(t, `c +connected +ci-7 +4f2a9c1 .* english\n`)
		expect(testkit.Command(t, "coordinator", append([]string{"list", "--json"}, route...)...), 0, `"revision":"4f2a9c1"`)
	}
	if got := strings.Count(b.Commands(), "run:pause"); got != 2 {
		t.Errorf("two held commands acted %d times", got)
	}
	for _, m := range viewer.Until(t, "bad_team") {
		if strings.Contains(m.Data, `"no_owner"`) || strings.Contains(m.Data, `"starting"`) {
			t.Errorf("a viewer heard of a held command's attempt: %s", m.Data)
		}
	}
	line.Freeze(true)
	expect(send("run:stop", "--url", url, "--json"), 4, `"outcome":"unknown"`)

	expect(send("run:explode", "--url", url), 1, "a command is run:stop")
	expect(send("run:stop", "--url", url, "--file", "a"), 1, "only for run:replay")
	expect(send("run:stop", "--url", url, "--nats", nats), 1, "not both")
	expect(send("run:stop", "--url", "http://"+testkit.SteadyAddress()), 1, "no relay answered")
	box := func(args ...string) *testkit.Process {
		return testkit.Command(t, "relay", append([]string{"box", "--url", url, "--data", t.TempDir()}, args...)...)
	}
	expect(box(), 1, "name the command to run")
	expect(box("--", "no-such-program"), 127, "no-such-program")
	expect(box("--", "true", "--report-url", url), 1, "take --report-url out")
	expect(box("--data", testkit.WriteFile(t, "file", ""), "--", "true"), 1, "choose another folder")
}
