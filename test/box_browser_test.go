//go:build browser

package test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func TestBoxSteersTheRealCLI(t *testing.T) {
	shop, nats := testkit.StartShop(t), testkit.NATS(t).URL()
	_, sendersRelay := testkit.Serve(t, t.TempDir(), "--nats", nats)
	_, boxRelay := testkit.Serve(t, t.TempDir(), "--nats", nats)
	const team = "Équipe française"
	for channel, uplink := range map[string][]string{"socket": {"--url", boxRelay}, "nats": {"--nats", nats}} {
		t.Run(channel, func(t *testing.T) {
			viewer := testkit.View(t, sendersRelay+"/c/"+channel+"/events")
			box := shop.Box(t, append(uplink, "--channel", channel, "--revision", "4f2a9c1", "--stay", "--grace", "1m")...)
			// send returns the events from the command up to the first of a type.
			send := func(until string, args ...string) (events []protocol.Event) {
				t.Helper()
				p := testkit.Command(t, "coordinator", append([]string{"send", "--url", sendersRelay, "--channel", channel, "--hold", "1m"}, args...)...)
				if status := p.Wait(t); status != 0 {
					t.Fatalf("%s exited %d", args, status)
				}
				for len(events) == 0 || events[len(events)-1].Type() != until {
					if event := anyEvent(viewer.Take(t, 1)[0].Data); event != nil {
						events = append(events, event)
					}
				}
				return events
			}
			expectCancelled := func(events []protocol.Event) {
				t.Helper()
				if end := events[len(events)-1].(protocol.RunEnd); end.Cancelled == nil || !*end.Cancelled {
					t.Errorf("the run ended with %+v", end)
				}
			}

			send(protocol.TypeRunPaused, "run:pause")
			send(protocol.TypeRunResumed, "run:resume")
			expectCancelled(send(protocol.TypeRunEnd, "run:stop"))

			send(protocol.TypeRunStart, "run:replay")
			send(protocol.TypeRunPaused, "run:pause")
			expectCancelled(send(protocol.TypeRunEnd, "run:replay", "--file", "auth.spec.md", "--team", team))
			scenes := 0
			for _, m := range viewer.Until(t, `"run:end"`) {
				if scene, ok := anyEvent(m.Data).(protocol.SceneStart); ok {
					if scenes++; scene.File != "auth.spec.md" || scene.Team.Name != team {
						t.Errorf("the replay ran %+v", scene)
					}
				} else if l, ok := anyEvent(m.Data).(protocol.Launch); ok && (!l.Partial || l.Revision != "4f2a9c1" || !slices.Equal(l.Teams, []string{"english", team})) {
					t.Errorf("the launch is %+v", l)
				}
			}
			if scenes != 2 {
				t.Errorf("the replay ran %d scenes, want the file's 2", scenes)
			}
			if reply := testkit.Call(t, http.MethodPost, sendersRelay+"/c/"+channel+"/stop", ""); !strings.Contains(reply.Body, protocol.ReasonNoRun) {
				t.Errorf("a stop after the run gave %s", reply.Body)
			}
			testkit.Must(0, box.Signal(os.Interrupt))
			box.Wait(t)
		})
	}
}

// anyEvent decodes an event or a fact, and returns nil for anything else.
func anyEvent(data string) protocol.Event {
	if event, err := protocol.DecodeEvent([]byte(data)); err == nil {
		return event
	}
	fact, _ := protocol.DecodeFact([]byte(data))
	return fact
}
