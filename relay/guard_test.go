package relay_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

func postStatus(t *testing.T, url string, headers ...string) int {
	t.Helper()
	return testkit.Call(t, http.MethodPost, url, testkit.Event("r", 1), headers...).Status
}

func TestWithNoSecretOnlyThisMachinesOwnRequestsAreServed(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{AllowOrigins: []string{"HTTP://localhost:5173/"}})
	for want, cases := range map[int][][]string{
		http.StatusOK: {nil, {"Host", "localhost:1"}, {"Host", "[::1]:1"}, {"Origin", r.URL}, {"Sec-Fetch-Site", "same-origin"},
			{"Origin", "http://localhost:5173", "Sec-Fetch-Site", "cross-site"}},
		http.StatusForbidden: {{"Host", "example.com"}, {"Host", "localhost.example.com"}, {"Host", "127.0.0.1.example.com"},
			{"Origin", "http://example.com"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
			{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
			{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document"},
			{"X-Forwarded-For", "127.0.0.1"}, {"Forwarded", "for=192.0.2.1"}, {"X-Real-IP", "192.0.2.1"}},
	} {
		for _, headers := range cases {
			if got := postStatus(t, r.URL+"/c/c/events", headers...); got != want {
				t.Errorf("%q gave %d, want %d", headers, got, want)
			}
		}
	}
	for _, route := range []string{"events", "ws", "uplink"} {
		if reply := testkit.Call(t, http.MethodGet, r.URL+"/c/c/"+route, "", "Origin", "http://example.com"); reply.Status != http.StatusForbidden {
			t.Errorf("another site's page got %d from %s", reply.Status, route)
		}
	}
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document"}
	if reply := testkit.Call(t, http.MethodGet, r.URL+"/c/c/runs/r/events.jsonl", "", link...); reply.Status != http.StatusOK {
		t.Errorf("following a link gave %d", reply.Status)
	}
	w := httptest.NewRecorder() // its requests come from a documentation address, with no socket
	r.Node.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/c/c/runs/r/events.jsonl", nil))
	if w.Code != http.StatusForbidden {
		t.Errorf("another machine got %d", w.Code)
	}
}

func TestATokenTravelsInAHeaderAPathOrACookie(t *testing.T) {
	t.Parallel()
	const friend = "https://friend.example"
	secret := testkit.SecretFile(t)
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret, AllowOrigins: []string{friend}})
	token, events := testkit.Token(secret, "acme:*", "publish"), "/c/acme:1/events"

	login := testkit.Call(t, http.MethodGet, r.URL+"/login?next=/c/acme:1/&token="+token, "")
	cookie := testkit.Must(http.ParseSetCookie(login.Header.Get("Set-Cookie")))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || login.Header.Get("Location") != "/c/acme:1/" {
		t.Errorf("the login answered %v", login.Header)
	}
	for _, next := range []string{"//example.com", "https://example.com", "/c/../%5Cexample.com", "/c/..//example.com"} {
		if to := testkit.Call(t, http.MethodGet, r.URL+"/login?token="+token+"&next="+next, "").Header.Get("Location"); to != "/" {
			t.Errorf("next=%s leads to %s", next, to)
		}
	}
	jar := cookie.Name + "=" + cookie.Value
	for _, c := range []struct {
		path    string
		headers []string
		want    int
	}{
		{events, []string{"Authorization", "bearer " + token, "Host", "relay.example", "X-Forwarded-For", "192.0.2.1"}, 200},
		{events, []string{"Cookie", jar, "Origin", r.URL}, 200},
		{"/t/" + token + events, []string{"Origin", friend}, 200},
		{"/t/" + token + events, []string{"Origin", "https://stranger.example"}, 403},
		{events, []string{"Cookie", jar, "Origin", "https://stranger.example"}, 403},
		{events, []string{"Cookie", jar, "Origin", friend}, 401},
		{events + "?token=" + token, nil, 401},
	} {
		if got := postStatus(t, r.URL+c.path, c.headers...); got != c.want {
			t.Errorf("%.20s with %.40q gave %d, want %d", c.path, c.headers, got, c.want)
		}
	}
	preflight := testkit.Call(t, http.MethodOptions, r.URL+"/t/"+token+events, "", "Origin", friend,
		"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "content-type")
	stream := testkit.View(t, r.URL+"/t/"+testkit.Token(secret, "*", "view")+events, "Origin", friend)
	for _, header := range []http.Header{preflight.Header, stream.Header} {
		if header.Get("Access-Control-Allow-Origin") != friend || header.Get("Access-Control-Allow-Credentials") != "" {
			t.Errorf("CORS headers: %v", header)
		}
	}
}

func TestOnlySoundTokensAreAccepted(t *testing.T) {
	t.Parallel()
	secret := testkit.SecretFile(t)
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret})
	key := []byte(strings.TrimSpace(string(testkit.Must(os.ReadFile(secret)))))
	claims := func(without string) jwt.MapClaims {
		c := jwt.MapClaims{"jti": "1", "aud": "scenerelay", "exp": time.Now().Add(time.Hour).Unix(), "channel": "*", "scopes": []string{"admin"}}
		delete(c, without)
		return c
	}
	signed := func(c jwt.MapClaims) string {
		return testkit.Must(jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(key))
	}
	if got := postStatus(t, r.URL+"/events", "Authorization", "Bearer "+signed(claims(""))); got != http.StatusOK {
		t.Errorf("a token made by another program gave %d", got)
	}
	for name, token := range map[string]string{
		"garbage":        "a.b.c",
		"another secret": testkit.Token(testkit.SecretFile(t), "*", "admin"),
		"expired":        testkit.TokenFor(-time.Minute, secret, "*", "admin"),
		"unsigned":       testkit.Must(jwt.NewWithClaims(jwt.SigningMethodNone, claims("")).SignedString(jwt.UnsafeAllowNoneSignatureType)),
		"no expiry":      signed(claims("exp")),
		"no id":          signed(claims("jti")),
		"no audience":    signed(claims("aud")),
	} {
		reply := testkit.Call(t, http.MethodPost, r.URL+"/events", "{}", "Authorization", "Bearer "+token)
		if reply.Status != http.StatusUnauthorized || !strings.Contains(reply.Error, "relay token") {
			t.Errorf("%s: %d %s", name, reply.Status, reply.Body)
		}
	}
}

func expectBye(t *testing.T, v *testkit.Viewer, reason string) {
	t.Helper()
	if m := v.Expect(t, protocol.KindBye)[0]; !strings.Contains(m.Data, `"reason":"`+reason+`"`) {
		t.Errorf("got %s, want %s", m.Data, reason)
	}
	if m, err := v.Read(); err == nil {
		t.Errorf("the stream went on with %q", m)
	}
}

func TestAccessDoesNotOutliveItsToken(t *testing.T) {
	secret := testkit.SecretFile(t)
	eachTransport(t, relay.NodeOptions{SecretFile: secret}, func(t *testing.T, r *testkit.Relay, view string) {
		testkit.Store(t, r.Hub, "c", testkit.Run("r", 0, 2))
		began := time.Now()
		v := testkit.View(t, view, "Authorization", "Bearer "+testkit.TokenFor(3*time.Second, secret, "c", "view"))
		last := v.Expect(t, madeUp("r", 0, 2)...)[1]
		expectBye(t, v, "token_expired")
		if took := time.Since(began); took < 3*time.Second-time.Millisecond || took > 10*time.Second { // the next heartbeat would be late
			t.Errorf("closed after %v", took)
		}
		testkit.Store(t, r.Hub, "c", testkit.Run("r", 2, 4))
		testkit.View(t, view+"?since="+last.ID, "Authorization", "Bearer "+testkit.Token(secret, "c", "view")).Expect(t, madeUp("r", 2, 4)...)
	})
}

func TestARevokedTokenIsClosedOutOnEveryRelay(t *testing.T) {
	t.Parallel()
	secret, natsURL := testkit.SecretFile(t), testkit.NATS(t).URL()
	start := func() *testkit.Relay {
		return testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret, Hub: testkit.Hub(t, fanout.Options{URL: natsURL})})
	}
	here, there := start(), start()
	token, other := testkit.Token(secret, "acme:*", "view,publish"), testkit.Token(secret, "acme:*", "view")
	revoked, spared := testkit.View(t, there.URL+"/t/"+token+"/c/acme:1/ws"), testkit.View(t, there.URL+"/t/"+other+"/c/acme:1/ws")
	for _, c := range []struct {
		admin, body string
		want        int
	}{
		{"acme:1", `{"token":"` + token + `"}`, 403}, {"acme:*", `{"id":"X"}`, 403}, {"*", `{}`, 400}, {"*", `{"token":"x.y.z"}`, 400},
		{"acme*", `{"token":"` + token + `"}`, 200},
	} {
		reply := testkit.Call(t, http.MethodPost, here.URL+"/api/revocations", c.body, "Authorization", "Bearer "+testkit.Token(secret, c.admin, "admin"))
		if reply.Status != c.want {
			t.Fatalf("an admin of %s sending %.12s got %d %s", c.admin, c.body, reply.Status, reply.Body)
		}
	}
	expectBye(t, revoked, "token_revoked")
	for _, r := range []*testkit.Relay{here, there, start()} {
		if got := postStatus(t, r.URL+"/t/"+token+"/c/acme:1/events"); got != http.StatusUnauthorized {
			t.Errorf("the revoked token got %d", got)
		}
	}
	testkit.Store(t, here.Hub, "acme:1", testkit.Run("r", 0, 1))
	spared.Expect(t, testkit.Event("r", 0))
}

func TestSecretsRotateWithoutARestart(t *testing.T) {
	t.Parallel()
	oldSecret, newSecret := auth.NewSecret(), auth.NewSecret()
	file := testkit.WriteFile(t, "secret", oldSecret)
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: file})
	oldToken, newToken := testkit.Token(file, "*", "admin"), testkit.Token(testkit.WriteFile(t, "new", newSecret), "*", "admin")
	v := testkit.View(t, r.URL+"/t/"+oldToken+"/c/c/events")

	_ = os.WriteFile(file, []byte(newSecret+oldSecret), 0o600)
	testkit.Eventually(t, "the new secret counts", func() bool { return postStatus(t, r.URL+"/t/"+newToken+"/c/c/events") == http.StatusOK })
	v.Expect(t, testkit.Event("r", 1))
	if got := postStatus(t, r.URL+"/t/"+oldToken+"/c/other/events"); got != http.StatusOK {
		t.Errorf("the old token got %d", got)
	}
	_ = os.WriteFile(file, []byte(newSecret), 0o600)
	expectBye(t, v, "token_revoked")
}

func TestATokensHourlyAllowanceSparesOtherTokens(t *testing.T) {
	t.Parallel()
	secret := testkit.SecretFile(t)
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret, Limits: relay.Limits{TokenBytesPerHour: 10 << 10}})
	greedy, body := r.URL+"/t/"+testkit.Token(secret, "*", "publish"), testkit.Batch(testkit.Run("r", 0, 100))
	testkit.Post(t, greedy+"/c/a/events", body)
	if reply := testkit.Call(t, http.MethodPost, greedy+"/c/b/events", body); reply.Status != http.StatusTooManyRequests || !strings.Contains(reply.Error, "10 KiB an hour") {
		t.Errorf("got %d %s", reply.Status, reply.Body)
	}
	testkit.Post(t, r.URL+"/t/"+testkit.Token(secret, "*", "publish")+"/c/b/events", body)
}
