package testkit

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// The credentials that the stand-in for GitHub expects.
const (
	GitHubToken  = "github-token-for-tests"
	GitHubSecret = "It's a Secret to Everybody"
)

// GitHub is a local stand-in for GitHub, with the one pull request acme/shop#42.
// The users "maintainer" and "owner" may write to it, and "reader" may not.
type GitHub struct {
	URL string

	mu     sync.Mutex
	head   string
	closed bool
	posts  []GitHubPost
	calls  int
	fault  func(http.ResponseWriter, *http.Request) bool
}

// A GitHubPost is a status, a reaction or a reply that the stand-in accepted.
type GitHubPost struct {
	SHA         string `json:"-"`
	State       string `json:"state"`
	Description string `json:"description"`
	Link        string `json:"target_url"`
	Context     string `json:"context"`
	Reaction    string `json:"content"`
	Reply       string `json:"body"`
}

// StartGitHub starts a stand-in, until the test ends.
func StartGitHub(t testing.TB, head string) *GitHub {
	g, mux := &GitHub{head: head}, http.NewServeMux()
	mux.HandleFunc("GET /repos/acme/shop/pulls/42", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(g.pull(g.head, time.Now())))
	})
	mux.HandleFunc("GET /repos/acme/shop/collaborators/{user}/permission", func(w http.ResponseWriter, r *http.Request) {
		if level, known := map[string]string{"owner": "admin", "maintainer": "write", "reader": "read"}[r.PathValue("user")]; known {
			_, _ = fmt.Fprintf(w, `{"permission":%q}`, level)
		} else {
			http.Error(w, `{"message":"Not Found"}`, http.StatusNotFound)
		}
	})
	for _, route := range []string{"statuses/{sha}", "issues/42/comments", "issues/comments/{id}/reactions"} {
		mux.HandleFunc("POST /repos/acme/shop/"+route, g.accept)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.calls++
		r.URL.Path = strings.Replace(r.URL.Path, "/Acme/Shop/", "/acme/shop/", 1)
		if r.Header.Get("Authorization") != "Bearer "+GitHubToken {
			http.Error(w, `{"message":"Bad credentials"}`, http.StatusUnauthorized)
		} else if g.fault == nil || !g.fault(w, r) {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	g.URL = server.URL
	return g
}

func (g *GitHub) accept(w http.ResponseWriter, r *http.Request) {
	post := GitHubPost{SHA: r.PathValue("sha")}
	if json.UnmarshalRead(r.Body, &post) != nil || utf8.RuneCountInString(post.Description) > 140 ||
		strings.ContainsFunc(post.Description, func(r rune) bool { return r > 0xFFFF }) ||
		post.SHA != "" && !slices.Contains([]string{"pending", "success", "failure", "error"}, post.State) {
		http.Error(w, `{"message":"Validation Failed"}`, http.StatusUnprocessableEntity)
		return
	}
	g.posts = append(g.posts, post)
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write([]byte("{}"))
}

func (g *GitHub) pull(head string, at time.Time) string {
	state := map[bool]string{false: "open", true: "closed"}[g.closed]
	return fmt.Sprintf(`{"number":42,"state":%q,"updated_at":%q,"head":{"sha":%q}}`, state, at.Format(time.RFC3339), head)
}

// Intercept lets fault answer a call in the stand-in's place, by returning true. nil ends that.
func (g *GitHub) Intercept(fault func(http.ResponseWriter, *http.Request) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = fault
}

// Calls counts all requests.
func (g *GitHub) Calls() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.calls
}

// Posts waits until there are at least n, and returns them all.
func (g *GitHub) Posts(t testing.TB, n int) (posts []GitHubPost) {
	t.Helper()
	Eventually(t, fmt.Sprintf("GitHub has %d posts", n), func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		posts = slices.Clone(g.posts)
		return len(posts) >= n
	})
	return posts
}

// A Delivery is a webhook that has yet to be sent.
type Delivery struct{ Event, ID, Body string }

// The repository is spelled as its owners might, and not as its channel is.
func newDelivery(event, action, format string, args ...any) Delivery {
	return Delivery{event, rand.Text(), fmt.Sprintf(`{"action":%q,"repository":{"name":"Shop","owner":{"login":"Acme"}},%s}`, action, fmt.Sprintf(format, args...))}
}

// Push moves the pull request's head, at a given time.
func (g *GitHub) Push(head string, at time.Time) Delivery {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.head
	g.head = head
	return newDelivery("pull_request", "synchronize", `"before":%q,"after":%q,"pull_request":%s`, before, head, g.pull(head, at))
}

// SetClosed closes or reopens the pull request.
func (g *GitHub) SetClosed(closed bool, at time.Time) Delivery {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = closed
	return newDelivery("pull_request", map[bool]string{false: "reopened", true: "closed"}[closed], `"pull_request":%s`, g.pull(g.head, at))
}

// Comment is a new comment on the pull request.
func (g *GitHub) Comment(id int, user, text string, at time.Time) Delivery {
	return newDelivery("issue_comment", "created", `"issue":{"number":42,"pull_request":{"url":"u"}},"comment":{"id":%d,"created_at":%q,"user":{"login":%q},"body":%s}`,
		id, at.Format(time.RFC3339), user, Must(json.Marshal(text)))
}

// Send signs the delivery and posts it to the webhook of the server at base.
func (d Delivery) Send(t testing.TB, base string) Reply {
	t.Helper()
	mac := hmac.New(sha256.New, []byte(GitHubSecret))
	mac.Write([]byte(d.Body))
	contentType := "application/json"
	if strings.HasPrefix(d.Body, "payload=") {
		contentType = "application/x-www-form-urlencoded"
	}
	return Call(t, http.MethodPost, base+"/webhooks/github", d.Body, "Content-Type", contentType,
		"X-GitHub-Event", d.Event, "X-GitHub-Delivery", d.ID, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
}
