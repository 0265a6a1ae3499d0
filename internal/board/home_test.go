package board_test

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

type channelPage struct {
	Channels []board.Tile `json:"channels"`
	Next     string       `json:"next"`
	Stale    bool         `json:"stale"`
}

func viewHome(t testing.TB, base, transport string) *testkit.Viewer {
	t.Helper()
	if transport == "ws" {
		return testkit.View(t, base+"/api/channels/ws")
	}
	return testkit.View(t, base+"/api/channels", "Accept", "text/event-stream")
}

func TestTheHomeStreamHasProgressAndTilesAndNoRawEvents(t *testing.T) {
	for _, transport := range testkit.Transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			r := coordinated(t, "")
			fetch(t, r.URL+"/api/channels")
			home := viewHome(t, r.URL, transport)
			seen := home.Until(t, `"synced":true`)
			s := testkit.NewScript("r", 2).Fail("a")
			testkit.Store(t, r.Hub, "c", s.Take())
			seen = append(seen, home.Until(t, "run:progress")...)
			testkit.Store(t, r.Hub, "c", s.Pass("b").End().Take())
			seen = append(seen, home.Until(t, "run:progress")...)
			var progress []string
			for _, m := range seen {
				if m.Kind == "tiles" {
					continue
				}
				event, err := protocol.DecodeEvent([]byte(m.Data))
				p, ok := event.(protocol.RunProgress)
				if err != nil || !ok || !strings.Contains(m.Data, `"channel":"c"`) {
					t.Fatalf("the home stream has %+v: %v", m, err)
				}
				progress = append(progress, fmt.Sprint(p.RunID, " ", p.Pct, p.Failing))
			}
			if want := []string{"r 50 1", "r 100 1"}; !slices.Equal(progress, want) {
				t.Errorf("got %q, want %q", progress, want)
			}
			viewHome(t, r.URL, transport).Until(t, `"recent":[{"id":"r","status":"failed"}]`)

			box := testkit.Must(r.Hub.Own(testkit.Context(t), "booting", protocol.Claim{Teams: []string{"french"}}, nil))
			home.Until(t, `"connected":true`)
			if teams := fetch(t, r.URL+"/c/booting/teams").Body; teams != `{"teams":[{"name":"french"}]}` {
				t.Errorf("the teams are %s", teams)
			}
			box.Close()
			home.Until(t, `"removed":["booting"]`)
			testkit.Call(t, http.MethodDelete, r.URL+"/c/c/runs/r", "")
			home.Until(t, `"removed":["c"]`)
		})
	}
}

func TestATokenSeesOnlyItsOwnChannels(t *testing.T) {
	secret := testkit.SecretFile(t)
	r := coordinated(t, secret)
	as := func(channels, scopes string) string { return r.URL + "/t/" + testkit.Token(secret, channels, scopes) }
	acme, all := as("acme:*", "view"), as("*", "view")
	add := func(channels ...string) {
		for _, channel := range channels {
			testkit.Store(t, r.Hub, channel, testkit.NewScript("r", 0).End().Take())
			testkit.Eventually(t, "the tile shows", func() bool {
				return slices.ContainsFunc(get[channelPage](t, all+"/api/channels").Channels, func(tile board.Tile) bool { return tile.Channel == channel })
			})
		}
	}
	add("a-secret", "acme:2", "acme:1", "acme:3", "secret")
	first := get[channelPage](t, acme+"/api/channels?limit=2")
	second := get[channelPage](t, acme+"/api/channels?limit=2&after="+first.Next)
	var names []string
	for _, tile := range append(first.Channels, second.Channels...) {
		names = append(names, tile.Channel)
	}
	if !slices.Equal(names, []string{"acme:1", "acme:2", "acme:3"}) || second.Next != "" || first.Stale {
		t.Errorf("the pages are %+v and %+v", first, second)
	}

	homes := []*testkit.Viewer{viewHome(t, acme, "ws"), viewHome(t, acme, "events")}
	add("secret 2")
	if err := r.Hub.DeleteRun(testkit.Context(t), "secret", "r"); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the tile goes", func() bool { return len(get[channelPage](t, all+"/api/channels").Channels) == 5 })
	add("acme:last")
	for _, home := range homes {
		for _, m := range home.Until(t, "acme:last") {
			if strings.Contains(m.Data, "secret") {
				t.Errorf("the stream leaks %s", m.Data)
			}
		}
	}
	for _, url := range []string{as("*", "publish") + "/api/channels", acme + "/c/a-secret/runs", acme + "/c/a-secret/runs/r",
		acme + "/c/a-secret/runs/r/junit.xml", acme + "/c/a-secret/teams"} {
		if reply := testkit.Call(t, http.MethodGet, url, ""); reply.Status != http.StatusForbidden {
			t.Errorf("%s answered %d", url, reply.Status)
		}
	}
}

// fill stores runs of ten scenes, and waits until the tiles show them.
func fill(t testing.TB, r *testkit.Relay, channels, runs int) {
	t.Helper()
	const variants = 30 // one scene in so many fails
	var scripts [variants][][]protocol.Record
	for v := range variants {
		for run := range runs {
			s := testkit.NewScript(fmt.Sprint(run), 10).Launch(protocol.Launch{Revision: fmt.Sprintf("%040d", run/2)})
			for scene := range 10 {
				s.Scene(fmt.Sprint("scene ", scene), 0, (v+run+scene)%variants > 0)
			}
			scripts[v] = append(scripts[v], s.End().Take())
		}
	}
	var stores errgroup.Group
	stores.SetLimit(16)
	for c := range channels {
		stores.Go(func() error {
			for _, events := range scripts[c%variants] {
				receipt, err := r.Hub.Append(fmt.Sprint("acme:shop:", c), events)
				if err == nil {
					_, err = receipt.Wait(t.Context())
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := stores.Wait(); err != nil {
		t.Fatal(err)
	}
	for page, shown := (channelPage{}), 0; shown < channels; shown += len(page.Channels) {
		after := page.Next
		testkit.Eventually(t, "the tiles show every run", func() bool {
			page = get[channelPage](t, r.URL+"/api/channels?limit=1000&after="+after)
			return len(page.Channels) == min(1000, channels-shown) && !slices.ContainsFunc(page.Channels, func(tile board.Tile) bool { return tile.Runs < runs })
		})
	}
}

// readSnapshot returns the number of tiles that a new home stream begins with.
func readSnapshot(t testing.TB, home *testkit.Viewer) (tiles int) {
	for _, m := range home.Until(t, `"synced":true`) {
		var frame struct {
			Tiles []struct{} `json:"tiles"`
		}
		if err := json.Unmarshal([]byte(m.Data), &frame); err != nil || len(m.Data) > 32<<10 {
			t.Fatalf("a frame of %d bytes: %v", len(m.Data), err)
		}
		tiles += len(frame.Tiles)
	}
	return tiles
}

func TestALargeHomeComesInSmallFrames(t *testing.T) {
	r := coordinated(t, "")
	fill(t, r, 150, 1)
	if tiles := readSnapshot(t, viewHome(t, r.URL, "ws")); tiles != 150 {
		t.Errorf("got %d tiles", tiles)
	}
}
