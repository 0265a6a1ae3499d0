package relay_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/relay"
)

func TestPagesArePublicAndLoadOnlyTheirOwnFiles(t *testing.T) {
	url := testkit.StartRelay(t, relay.NodeOptions{SecretFile: testkit.SecretFile(t)}).URL
	home := testkit.Call(t, http.MethodGet, url+"/", "")
	if policy := home.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	for _, path := range []string{"/c/a%2Fb", "/c/a%2Fb/", "/c/%E6%97%A5%25/?run=1"} {
		if page := testkit.Call(t, http.MethodGet, url+path, ""); page.Status != http.StatusOK || page.Body != home.Body {
			t.Errorf("%s answered %d %.80s", path, page.Status, page.Body)
		}
	}
	files := regexp.MustCompile(`(?:href|src)="([^"]*)"`).FindAllStringSubmatch(home.Body, -1)
	for _, file := range files {
		reply := testkit.Call(t, http.MethodGet, url+file[1], "")
		again := testkit.Call(t, http.MethodGet, url+file[1], "", "If-None-Match", reply.Header.Get("ETag"))
		if reply.Status != http.StatusOK || reply.Header.Get("Content-Type") == "" || again.Status != http.StatusNotModified {
			t.Errorf("%s answered %d as %q, and then %d", file[1], reply.Status, reply.Header.Get("Content-Type"), again.Status)
		}
	}
	if missing := testkit.Call(t, http.MethodGet, url+"/assets/..%2Fassets.go", ""); len(files) < 3 || missing.Status != http.StatusNotFound {
		t.Errorf("the page has %d files, and one that is not its own answered %d", len(files), missing.Status)
	}
}

func TestSessionSaysWhatATokenMayDo(t *testing.T) {
	secret := testkit.SecretFile(t)
	url := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret}).URL
	for token, want := range map[string]string{
		"":        `"view":false,"command":false,"reason":"no_token"`,
		"rubbish": `"view":false,"command":false,"reason":"bad_token"`,
		testkit.TokenFor(-time.Hour, secret, "*", "view"): `"view":false,"command":false,"reason":"token_expired"`,
		testkit.Token(secret, "other", "view,command"):    `"view":false,"command":false,"reason":"forbidden"`,
		testkit.Token(secret, "p*", "view"):               `"view":true,"command":false,"name":"tester"`,
		testkit.Token(secret, "pr", "view,command"):       `"view":true,"command":true`,
	} {
		reply := testkit.Call(t, http.MethodGet, url+"/api/session?channel=pr", "", "Cookie", "scenerelay_token="+token)
		if reply.Status != http.StatusOK || !strings.Contains(reply.Body, want) {
			t.Errorf("got %d %s, want %s", reply.Status, reply.Body, want)
		}
	}
}

func TestDashboardSocketComplainsAndEndsWithADrain(t *testing.T) {
	r := testkit.StartRelay(t, relay.NodeOptions{})
	testkit.Eventually(t, "the channels are loaded", func() bool { return testkit.Call(t, http.MethodGet, r.URL+"/api/channels", "").Status == http.StatusOK })
	ctx := testkit.Context(t)
	conn, _, err := websocket.Dial(ctx, r.URL+"/c/pr/dashboard", &websocket.DialOptions{HTTPClient: testkit.HTTP}) //nolint:bodyclose // Dial does
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow() //nolint:errcheck // the test is over
	until := func(text string) {
		t.Helper()
		for frame := []byte(nil); !strings.Contains(string(frame), text); {
			if _, frame, err = conn.Read(ctx); err != nil {
				t.Fatalf("before %s: %v", text, err)
			}
		}
	}
	until(`{"kind":"channel","runs":[],"teams":[]}`)
	if err := conn.Write(ctx, websocket.MessageText, []byte("[")); err != nil {
		t.Fatal(err)
	}
	until(`"reason":"bad_request"`)
	r.Node.Drain()
	until(`"reason":"draining"`)
}
