package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

func TestFailingDiskGivesErrorsNeverAFalseStoredAndRecovers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	relay, url := testkit.Serve(t, dir)
	awaitReadiness(t, url, "ok")
	post := func(n int) testkit.Reply {
		return testkit.Call(t, http.MethodPost, url+"/c/c/events", testkit.Batch(testkit.Run("r", n, n+1)))
	}
	viewer := testkit.View(t, url+"/c/c/events")
	post(0)
	viewer.Expect(t, testkit.Event("r", 0))

	repair := testkit.FailDisk(t, relay)
	if reply := post(1); reply.Status == http.StatusOK {
		t.Fatalf("with no disk, the relay answered %s", reply.Body)
	}
	awaitReadiness(t, url, "check that the disk has room")
	if reply := post(2); reply.Status != http.StatusServiceUnavailable || !strings.Contains(reply.Error, "disk") {
		t.Fatalf("with no disk, the relay answered %d %s", reply.Status, reply.Body)
	}

	repair()
	awaitReadiness(t, url, "ok")
	testkit.Post(t, url+"/c/c/events", testkit.Batch(testkit.Run("r", 1, 4)))
	all := testkit.Payloads(testkit.Run("r", 0, 4))
	viewer.Expect(t, all[1:]...)
	relay.Kill()
	_, url = testkit.Serve(t, dir)
	awaitReadiness(t, url, "ok")
	testkit.View(t, url+"/c/c/ws").Expect(t, all...)
}
