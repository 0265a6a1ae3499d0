package box

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// onCommand carries out a command, whichever door it came through.
func (b *box) onCommand(ctx context.Context, cmd protocol.Command) error {
	err := b.actuate(ctx, cmd)
	if err == nil {
		b.Logger.InfoContext(ctx, "handled a command", "command", strings.TrimSpace(cmd.Type+" "+cmd.File+" "+cmd.Team))
	}
	return err
}

func (b *box) actuate(ctx context.Context, cmd protocol.Command) error {
	if err := checkReplay(b.Scenes, cmd); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.current
	switch deadline, timed := ctx.Deadline(); {
	case timed && time.Now().After(deadline):
		return protocol.Refuse(protocol.ReasonExpired, "the command's deadline passed while the box was busy")
	case b.exiting || b.lost == protocol.KindReleased:
		return protocol.Refuse(protocol.ReasonExiting, "no run is active, and the box is exiting; `relay box --stay` keeps one for replays")
	case cmd.Type == protocol.CommandReplay:
		return b.queueReplay(cmd)
	case cmd.Type == protocol.CommandStop && b.replay != nil && l != nil && l.runs.active != nil:
		b.replay = nil // the run is already ending, and now nothing follows it
		return nil
	case b.replay != nil || l != nil && l.runs.unheard():
		return protocol.Refuse(protocol.ReasonStarting, "no run is active yet: the command is still starting; try again, or use --hold")
	case l == nil || l.runs.active == nil:
		return protocol.Refuse(protocol.ReasonNoRun, "no run is active")
	}
	return l.tell(cmd)
}

func (b *box) queueReplay(cmd protocol.Command) error {
	if cmd.Team != "" && b.allTeams && !slices.Contains(b.claim.Teams, cmd.Team) {
		return protocol.Refuse(protocol.ReasonBadTeam, "there is no team %.80q; the teams are: %s", cmd.Team, strings.Join(b.claim.Teams, ", "))
	}
	if b.current != nil {
		b.current.end(protocol.CauseReplay)
	}
	b.replay = &cmd
	b.wake.Ring()
	return nil
}
