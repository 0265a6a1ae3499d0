package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// A dev server or a sign-in page answers 200 to any path.
func TestRevokeAtTheWrongAddressIsNoSuccess(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"<!doctype html>", "{}"} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		t.Cleanup(other.Close)
		p := testkit.Command(t, "relay", "token", "revoke", "--url", other.URL, "--secret-file", testkit.SecretFile(t), "some-id")
		if status := p.Wait(t); status != 1 || !strings.Contains(p.Stderr.String(), "check --url") {
			t.Errorf("after %s it exited %d with %q %q", body, status, p.Stdout.String(), p.Stderr.String())
		}
	}
}
