package test

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// The fixture is the data folder of a relay that was sent team.batches.jsonl and
// revoked the token id LEAKED. It must never be made again: every release opens this one.
func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	const tenthCursor, recording = "1-u0x2og.10", "team.batches.jsonl"
	dir, secret := t.TempDir(), testkit.SecretFile(t)
	if err := os.CopyFS(dir, os.DirFS("testdata/store-v1")); err != nil {
		t.Fatal(err)
	}
	_, url := testkit.Serve(t, dir, "--secret-file", secret, "--max-age", "876000h")
	channel := url + "/t/" + testkit.Token(secret, "*", "admin") + "/c/acme:shop:42"
	run, events := asStored(recording)
	viewer := testkit.View(t, channel+"/events?since="+tenthCursor)
	viewer.Expect(t, events[10:]...)
	if report := testkit.Call(t, http.MethodGet, channel+"/runs/"+run, ""); !strings.Contains(report.Body, `"status":"passed"`) {
		t.Errorf("the report is %.200s", report.Body)
	}

	testkit.Post(t, channel+"/events", testkit.RecordedBodies(recording)[1]) // a resend
	testkit.Post(t, channel+"/events", testkit.Event("next", 0))
	viewer.Expect(t, testkit.Event("next", 0))

	claims := jwt.MapClaims{"jti": "LEAKED", "aud": "scenerelay", "exp": time.Now().Add(time.Hour).Unix(), "channel": "*", "scopes": []string{"view"}}
	key := strings.TrimSpace(string(testkit.Must(os.ReadFile(secret))))
	leaked := testkit.Must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(key)))
	if reply := testkit.Call(t, http.MethodGet, url+"/t/"+leaked+"/api/channels", ""); !strings.Contains(reply.Error, "revoked") {
		t.Errorf("the revoked token got %d %s", reply.Status, reply.Body)
	}
}
