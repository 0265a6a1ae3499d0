package box

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// teamsPatience allows for compiling a project's actor files on a slow machine.
const teamsPatience = 30 * time.Second

// listTeams asks the project's own copy of scenetest for its teams. It never uses
// the box's command, which may be a script that would run the scenes whatever
// its arguments.
func (b *box) listTeams(ctx context.Context) {
	// The CLI's `teams` does not heed --config, and would list another project's.
	cli := findCLI()
	if cli == "" || hasFlag(b.Command, "--config") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, teamsPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "node", cli, "teams", "--json")
	cmd.Env, cmd.WaitDelay = b.Env, time.Second
	out, err := cmd.Output()
	var list struct {
		Teams []protocol.Team `json:"teams"`
	}
	if err == nil { // the project's config may print lines of its own first
		out = bytes.TrimSpace(out)
		err = json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], &list)
	}
	if err != nil {
		b.Logger.Debug("scenetest did not list its teams", "error", err)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	names := make([]string, len(list.Teams))
	for i, team := range list.Teams {
		names[i] = team.Name
	}
	b.allTeams = b.addTeams(names...)
}

// findCLI looks where Node would for the installed scenetest, and returns "" if there is none.
func findCLI() string {
	for dir, _ := os.Getwd(); ; dir = filepath.Dir(dir) {
		cli := filepath.Join(dir, "node_modules", "@scenetest", "scenes", "dist", "cli.js")
		if _, err := os.Stat(cli); err == nil {
			return cli
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// learnTeams notes the teams that play scenes, for want of a full list.
func (b *box) learnTeams(records []protocol.Record) {
	for _, r := range records {
		if !b.allTeams && protocol.TypeOf(r.Payload) == protocol.TypeSceneStart {
			event, _ := protocol.DecodeEvent(r.Payload)
			scene, _ := event.(protocol.SceneStart)
			b.addTeams(scene.Team.Name)
		}
	}
}

// addTeams reports whether the claim had room for all of the names.
func (b *box) addTeams(names ...string) (fitted bool) {
	fitted = true
	for _, name := range names {
		if name == "" || slices.Contains(b.claim.Teams, name) {
			continue
		}
		claim := b.claim
		if claim.Teams = append(slices.Clip(claim.Teams), name); claim.Check() != nil {
			fitted = false
			continue
		}
		b.claim.Teams = claim.Teams
		b.described.Ring()
	}
	return fitted
}
