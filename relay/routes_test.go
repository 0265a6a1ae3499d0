package relay_test

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/relay"
)

// rules says which scope each route needs; "" is none.
var rules = map[string]string{
	"GET /healthz": "", "GET /readyz": "", "GET /metrics": "",
	"GET /login": "", "POST /logout": "", "GET /api/session": "", "POST /webhooks/github": "",
	"GET /": "", "GET /c/{channel}": "", "GET /c/{channel}/": "", "GET /assets/{file}": "",

	"POST /events": "publish", "POST /c/{channel}/events": "publish", "GET /c/{channel}/uplink": "publish",

	"GET /events": "view", "GET /c/{channel}/events": "view", "GET /c/{channel}/ws": "view", "GET /c/{channel}/dashboard": "view",
	"GET /c/{channel}/runs": "view", "GET /c/{channel}/runs/{run}": "view", "GET /c/{channel}/teams": "view",
	"GET /c/{channel}/runs/{run}/events.jsonl": "view", "GET /c/{channel}/runs/{run}/junit.xml": "view",
	"GET /c/{channel}/box": "view", "GET /api/boxes": "view", "GET /api/channels": "view", "GET /api/channels/ws": "view",

	"POST /commands": "command", "POST /c/{channel}/commands": "command", "POST /c/{channel}/replay": "command",
	"POST /c/{channel}/stop": "command", "POST /c/{channel}/pause": "command", "POST /c/{channel}/resume": "command",

	"DELETE /c/{channel}/runs/{run}": "admin", "POST /api/revocations": "admin",
}

func TestEveryRouteHasARule(t *testing.T) {
	t.Parallel()
	var served []string
	_ = chi.Walk(testkit.StartRelay(t, relay.NodeOptions{}).Node.Router(), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		served = append(served, strings.Replace(method, http.MethodHead, http.MethodGet, 1)+" "+strings.Replace(pattern, "*", "{file}", 1))
		return nil
	})
	slices.Sort(served)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(rules)), slices.Compact(served)); diff != "" {
		t.Errorf("the rules (-) and the router (+) differ:\n%s", diff)
	}
}

func TestOpenAPIDescribesEveryRouteAndItsScope(t *testing.T) {
	var document struct{ Paths map[string]map[string]any }
	if err := yaml.Unmarshal(testkit.Must(os.ReadFile(testkit.Root("docs", "openapi.yaml"))), &document); err != nil {
		t.Fatal(err)
	}
	described := map[string]string{}
	for path, item := range document.Paths {
		for method, value := range item {
			if operation, ok := value.(map[string]any); ok {
				described[strings.ToUpper(method)+" "+path], _ = operation["x-scope"].(string)
			}
		}
	}
	if diff := cmp.Diff(rules, described); diff != "" {
		t.Errorf("the rules (-) and openapi.yaml (+) differ:\n%s", diff)
	}
}

func TestEveryRouteAgainstEveryScope(t *testing.T) {
	t.Parallel()
	secret := testkit.SecretFile(t)
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret})
	includes := map[string][]string{"view": {"view"}, "publish": {"publish"}, "command": {"command"}, "box": {"publish"},
		"admin": {"view", "publish", "command", "admin"}}
	for route, needs := range rules {
		method, pattern, _ := strings.Cut(route, " ")
		url := r.URL + strings.NewReplacer("{channel}", "default", "{run}", "r", "{file}", "x").Replace(pattern)
		expect := func(who, token string, want int) {
			res := testkit.Must(testkit.HTTP.Do(testkit.Request(t, method, url+"?token="+testkit.Token(secret, "x", "view"), "", "Authorization", "Bearer "+token)))
			res.Body.Close()
			got := res.StatusCode
			if got != http.StatusUnauthorized && got != http.StatusForbidden {
				got = 0 // admitted
			}
			if needs == "" && got != 0 || needs != "" && got != want {
				t.Errorf("%s gave %s a %d", route, who, res.StatusCode)
			}
		}
		expect("a stranger", "", http.StatusUnauthorized)
		for scope, included := range includes {
			want := http.StatusForbidden
			if slices.Contains(included, needs) {
				want = 0
			}
			expect(scope, testkit.Token(secret, "def*", scope), want)
			if !strings.HasPrefix(pattern, "/api/") { // those filter by channel for themselves
				expect("another channel's "+scope, testkit.Token(secret, "default:*", scope), http.StatusForbidden)
			}
		}
	}
}
