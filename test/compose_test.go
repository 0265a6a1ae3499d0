//go:build compose

package test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// A composed is the compose cluster under a project name, an image and ports of its own.
type composed struct {
	t    *testing.T
	dir  string
	env  []string
	urls []string
}

func newComposed(t *testing.T) *composed {
	name := "scenerelay-test-" + strings.ToLower(rand.Text()[:8])
	c := &composed{t: t, dir: testkit.Root(), env: append(os.Environ(), "COMPOSE_PROJECT_NAME="+name, "SCENERELAY_IMAGE="+name)}
	for i := range 5 {
		address := testkit.SteadyAddress()
		_, port, _ := net.SplitHostPort(address)
		c.urls, c.env = append(c.urls, "http://"+address), append(c.env, fmt.Sprintf("SCENERELAY_PORT_%d=%s", i+1, port))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.compose("ps", "--all"), c.compose("logs", "--tail", "30"))
		}
		c.compose("down", "--volumes", "--rmi", "all", "--timeout", "0")
	})
	return c
}

func (c *composed) pipe(stdin string, args ...string) string {
	c.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("docker", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.dir, c.env, strings.NewReader(stdin), &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		c.t.Fatalf("docker %q: %v\n%.4000s\n%s", args, err, &stdout, &stderr)
	}
	if took := time.Since(began); took > 3*time.Second {
		c.t.Logf("docker %q took %v", args, took.Round(time.Second))
	}
	return stdout.String()
}

func (c *composed) compose(args ...string) string {
	c.t.Helper()
	return c.pipe("", append([]string{"compose"}, args...)...)
}

// endless reports as the CLI does until it is told to stop. It runs under `relay box`.
const endless = `
post() { curl -sS -o /dev/null -H "Authorization: Bearer $SCENETEST_REPORT_TOKEN" -d "{\"events\":[{\"seq\":$n,\"payload\":{\"runId\":\"r\",\"timestamp\":$n,$1}}]}" "$SCENETEST_REPORT_URL"; n=$((n+1)); }
n=0
post '"type":"run:start","sceneCount":1'
until grep -q run:stop "$SCENETEST_COMMAND_FILE"; do
  kill -0 $PPID || exit 1
  post '"type":"assertion","description":"check","result":true'
  sleep 0.1
done
post '"type":"run:end","duration":1,"cancelled":true,"summary":{"scenes":1,"completed":0,"failed":0,"assertions":{"total":0,"passed":0,"failed":0},"warnings":0,"consoleErrors":0}'
echo "sent $n"`

func TestComposeCluster(t *testing.T) {
	c := newComposed(t)
	c.compose("up", "--wait")

	// A new user has only the log to go by.
	greeting := c.compose("logs", "--no-log-prefix", "init")
	link, advice := regexp.MustCompile(`http\S+/login\S+`).FindString(greeting), regexp.MustCompile(`docker (compose exec .*)`).FindStringSubmatch(greeting)
	if link == "" || advice == nil {
		t.Fatalf("the first start printed:\n%s", greeting)
	}
	cookie, _, _ := strings.Cut(testkit.Call(t, http.MethodGet, link, "").Header.Get("Set-Cookie"), ";")
	login, boxToken := []string{"Cookie", cookie}, strings.TrimSpace(c.pipe("", strings.Fields(advice[1])...))
	_, viewToken, _ := strings.Cut(link, "token=")
	if reply := testkit.Call(t, http.MethodGet, c.urls[0]+"/c/demo/runs", ""); reply.Status != http.StatusUnauthorized {
		t.Errorf("without a token: %d %s", reply.Status, reply.Body)
	}
	c.expectConfined()

	// A run goes to one relay and is watched on the other two, while containers die.
	viewers := []*testkit.Viewer{testkit.View(t, c.urls[1]+"/c/demo/events", login...), testkit.View(t, c.urls[2]+"/c/demo/ws", login...)}
	box := testkit.Command(t, "relay", "box", "--url", c.urls[0], "--channel", "demo", "--token", boxToken, "--data", t.TempDir(), "--", "sh", "-c", endless)
	seen := viewers[0].Take(t, 5)
	for _, victim := range []string{"coordinator-1", "nats-1"} {
		c.compose("kill", victim)
	}
	seen = append(seen, viewers[0].Take(t, 20)...)
	testkit.Eventually(t, "the stop is handled", func() bool {
		return testkit.Command(t, "coordinator", "send", "run:stop", "--url", c.urls[2], "--channel", "demo", "--token", viewToken).Wait(t) == 0 ||
			strings.Contains(box.Stdout.String(), "sent")
	})
	seen = eventsOfProducer(append(seen, viewers[0].Until(t, `"run:end"`)...))
	if sent := box.Stdout.Await(t, `sent (\d+)`); fmt.Sprint(len(seen)) != sent || box.Wait(t) != 0 {
		t.Fatalf("the viewer got %d of %s events", len(seen), sent)
	}
	if !slices.Equal(seen, eventsOfProducer(viewers[1].Until(t, `"run:end"`))) {
		t.Error("the viewers on two relays differ")
	}
	awaitStopped := func(url string) {
		testkit.Eventually(t, "the run is listed as cancelled", func() bool {
			return strings.Contains(testkit.Call(t, http.MethodGet, url+"/c/demo/runs", "", login...).Body, `"status":"cancelled"`)
		})
	}
	awaitStopped(c.urls[1])
	if logs := c.compose("logs", "relay-1", "relay-2", "relay-3", "coordinator-2", "nats-2"); strings.Contains(logs, boxToken) || strings.Contains(logs, viewToken) {
		t.Error("a log shows a token")
	}

	// Data and secrets outlive the containers, and deploy/ is the same project.
	c.compose("down")
	c.dir = testkit.Root("deploy")
	c.compose("up", "--wait")
	expectRun := func() {
		t.Helper()
		if again := eventsOfProducer(testkit.View(t, c.urls[0]+"/c/demo/ws", login...).Until(t, `"run:end"`)); !slices.Equal(seen, again) {
			t.Errorf("%d of %d events came back", len(again), len(seen))
		}
		awaitStopped(c.urls[0])
	}
	expectRun()

	// The manual's backup and restore.
	volumes := map[string]string{"nats-1": "/data", "nats-2": "/data", "nats-3": "/data", "init": "/secrets/relay"}
	c.compose("stop", "nats-1", "nats-2", "nats-3")
	backup := map[string]string{}
	for service, folder := range volumes {
		backup[service] = c.compose("cp", service+":"+folder+"/.", "-")
	}
	c.compose("down", "--volumes")
	c.compose("create")
	for service, folder := range volumes {
		c.pipe(backup[service], "compose", "cp", "-", service+":"+folder)
	}
	c.compose("up", "--wait")
	expectRun()
}

// expectConfined checks that NATS is not published and the rest only on loopback, and that nothing runs as root.
func (c *composed) expectConfined() {
	const format = `{{index .Config.Labels "com.docker.compose.service"}} {{.Config.User}} {{range .HostConfig.PortBindings}}{{range .}}{{.HostIp}}{{end}}{{end}}`
	lines := c.pipe("", append([]string{"inspect", "--format", format}, strings.Fields(c.compose("ps", "--quiet"))...)...)
	if confined := regexp.MustCompile(`(?m)^((relay|coordinator)-\d 65532:65532 127\.0\.0\.1|nats-\d 65532:65532 )$`); len(confined.FindAllString(lines, -1)) != 8 {
		c.t.Errorf("the containers, their users and their published addresses are:\n%s", lines)
	}
}

func eventsOfProducer(messages []testkit.Message) []testkit.Message {
	return slices.DeleteFunc(messages, func(m testkit.Message) bool {
		return m.Kind == "notice" || strings.Contains(m.Data, `"type":"relay:`) && !strings.Contains(m.Data, "relay:gap")
	})
}
