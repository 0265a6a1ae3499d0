package github

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func TestTheRestDoublesForAsLongAsWritesAreLimited(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/repos/acme/shop/issues/1/comments" {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	a, err := newAPI(Options{Token: "t", API: server.URL}, prometheus.NewRegistry())
	if err != nil {
		t.Fatal(err)
	}
	limited, free := pull{"acme", "shop", 1}, pull{"acme", "shop", 2}
	expectRest := func(want time.Duration) {
		t.Helper()
		began := time.Now()
		if err := a.reply(t.Context(), limited, "text"); a.resting.Sub(began).Truncate(time.Minute) != want {
			t.Fatalf("it rests for %v after %v, want %v", a.resting.Sub(began), err, want)
		}
		a.resting = time.Time{}
	}
	expectRest(time.Minute)
	if _, err := a.state(t.Context(), limited); err != nil {
		t.Fatal(err)
	}
	expectRest(2 * time.Minute)
	if err := a.reply(t.Context(), free, "text"); err != nil {
		t.Fatal(err)
	}
	expectRest(time.Minute)
}
