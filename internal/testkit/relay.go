package testkit

import (
	"encoding/json/v2"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

// A Relay is a node in this process, on a real socket.
type Relay struct {
	URL  string
	Node *relay.Node
	Hub  *fanout.Hub
}

// StartRelay starts a node, until the test ends. With no hub it opens its own.
func StartRelay(t testing.TB, o relay.NodeOptions) *Relay {
	t.Helper()
	if o.Hub == nil {
		o.Hub = Hub(t, fanout.Options{})
	}
	if o.Logger == nil {
		o.Logger = Quiet
	}
	node := Must(relay.NewNode(o))
	server := httptest.NewServer(node)
	t.Cleanup(func() { node.Close(); server.Close() })
	Eventually(t, "the node is ready", func() bool { return node.Ready() == nil })
	return &Relay{URL: server.URL, Node: node, Hub: o.Hub}
}

// SecretFile writes a new secret, and returns its path.
func SecretFile(t testing.TB) string {
	t.Helper()
	return WriteFile(t, "secret", auth.NewSecret())
}

// Token signs a token for an hour. scopes is a list such as "view,command".
func Token(secretFile, channels, scopes string) string {
	return TokenFor(time.Hour, secretFile, channels, scopes)
}

// TokenFor signs a token that lasts for ttl.
func TokenFor(ttl time.Duration, secretFile, channels, scopes string) string {
	grant := &auth.Grant{Name: "tester", Channels: auth.Pattern(channels), Scopes: Must(auth.ParseScopes(scopes)), Expires: time.Now().Add(ttl)}
	return Must(Must(auth.ReadSecrets(secretFile)).Sign(grant))
}

// HTTP keeps no idle connections, which would look like leaks, and follows no redirects.
var HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A Reply is a whole HTTP answer. Answer is filled if the body has that shape.
type Reply struct {
	protocol.Answer
	Status int
	Header http.Header
	Body   string
}

// Request returns a request. headers holds names and values in turn.
func Request(t testing.TB, method, url, body string, headers ...string) *http.Request {
	req := Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	return req
}

// Call makes a request and reads the whole answer. headers holds names and values in turn.
func Call(t testing.TB, method, url, body string, headers ...string) Reply {
	t.Helper()
	res, err := HTTP.Do(Request(t, method, url, body, headers...).WithContext(Context(t)))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	reply := Reply{Status: res.StatusCode, Header: res.Header, Body: string(data)}
	_ = json.Unmarshal(data, &reply.Answer)
	return reply
}

// Post sends a body that must be accepted.
func Post(t testing.TB, url, body string, headers ...string) {
	t.Helper()
	if reply := Call(t, http.MethodPost, url, body, headers...); !reply.OK {
		t.Fatalf("POST answered %d %s", reply.Status, reply.Body)
	}
}
