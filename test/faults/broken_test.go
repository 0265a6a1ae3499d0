//go:build unix && faults

package faults

import (
	"encoding/json/v2"
	"os"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// A sabotage replaces one piece of the source, to break one promise.
type sabotage struct {
	file, sound, broken string
	want                Kind
}

var sabotages = []sabotage{
	// Says "stored" for events that are only queued.
	{"relay/ingest.go", "return ErrPending", "return nil", Lost},
	// Does not know a resend.
	{"fanout/run.go", `return rec.RunID != "" && `, `return false && `, Repeated},
	// Sends a resumed viewer the whole channel again.
	{"relay/view.go", `r.Header.Get("Last-Event-ID")`, `""`, Diverged},
}

func TestCheckerCatchesABrokenBuild(t *testing.T) {
	t.Parallel()
	replace := map[string]string{}
	for _, s := range sabotages {
		path := testkit.Root(s.file)
		source := string(testkit.Must(os.ReadFile(path)))
		if strings.Count(source, s.sound) != 1 {
			t.Fatalf("%s no longer has %q once; bring its sabotage up to date", s.file, s.sound)
		}
		replace[path] = testkit.WriteFile(t, "broken.go", strings.Replace(source, s.sound, s.broken, 1))
	}
	overlay := testkit.WriteFile(t, "overlay.json", string(testkit.Must(json.Marshal(map[string]any{"Replace": replace}))))
	r := startRig(t, rigOptions{relay: goBuild(t, "-overlay", overlay, "./cmd/relay")})
	plan := []fault{{name: "kill the relays while the store is down", strike: killWhilePending}}
	found := trial{seed: *seed, plan: plan, tally: newTally(t)}.endure(startLoad(r, *seed))
	t.Logf("the checker found:\n%s", found)
	for _, s := range sabotages {
		if len(found[s.want]) == 0 {
			t.Errorf("the checker missed the sabotage of %s: nothing was %s", s.file, s.want)
		}
	}
}

// killWhilePending kills relays that hold events which they cannot have stored.
func killWhilePending(s *stage) {
	for _, m := range s.nodes {
		m.kill()
	}
	s.awaitAnswers()
	for _, m := range s.relays {
		m.kill()
		m.start()
	}
	for _, m := range s.nodes {
		m.start()
	}
}
