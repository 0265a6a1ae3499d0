package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/term"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	slashCommand = "/scenetest"
	usage        = "The commands are `/scenetest stop`, `pause`, `resume` and `replay [FILE] [--team TEAM]`."
	// maxLineBytes bounds a command, and whatever a reply quotes.
	maxLineBytes = 1000
	// commandLife keeps a comment that is delivered late from acting on another run.
	commandLife = 10 * time.Minute
)

// commandLine returns a comment's first line if that is a command, and otherwise "".
func commandLine(comment string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(comment), "\n")
	if words := strings.Fields(line); len(words) == 0 || !strings.EqualFold(words[0], slashCommand) {
		return ""
	}
	return runstate.Clip(strings.TrimSpace(line), maxLineBytes)
}

// word takes the quotes and dashes that phones put in, too.
var word = regexp.MustCompile("(?:--|—|–)team\\b=?|\"([^\"]*)\"|'([^']*)'|`([^`]*)`|“([^”]*)”|([^\\s\\p{Z}]+)")

func parseCommand(line string) (cmd protocol.Command, _ error) {
	var words []string
	for _, match := range word.FindAllStringSubmatch(line, -1)[1:] {
		if text := strings.Join(match[1:], ""); text == "" && strings.Contains(match[0], "team") {
			words = append(words, "--team")
		} else {
			words = append(words, text)
		}
	}
	if len(words) == 0 {
		return cmd, errors.New("no command")
	}
	cmd.Type = "run:" + strings.ToLower(words[0])
	for words = words[1:]; len(words) > 0 && cmd.Type == protocol.CommandReplay; words = words[1:] {
		if words[0] == "--team" && len(words) > 1 && words[1] != "" && cmd.Team == "" {
			cmd.Team, words = words[1], words[1:]
		} else if cmd.File == "" && words[0] != "" && !strings.HasPrefix(words[0], "-") {
			cmd.File = words[0]
		} else {
			break
		}
	}
	if len(words) > 0 {
		return cmd, errors.New("words left over")
	}
	_, err := protocol.EncodeCommand(cmd)
	return cmd, err
}

// quote makes text a code span, in which Markdown, mentions and HTML do nothing.
func quote(text string) string {
	return "`" + strings.ReplaceAll(runstate.Clip(cmp.Or(term.Line(text), "?"), maxLineBytes), "`", "'") + "`"
}

// obey carries out a comment's command at most once, and then says what happened.
func (w *worker) obey(ctx context.Context, name string, stored *slot[job]) error {
	j := &stored.Value
	if !j.Settled {
		// A pause that had to be tried again must not overtake its resume.
		if first := w.waiting[j.Pull]; first != "" && first != name {
			return &notBefore{time.Now().Add(firstRetry), errNotYet}
		}
		w.waiting[j.Pull] = name
		may, err := w.api.mayWrite(ctx, j.Pull, j.User)
		if err != nil || !may && !w.rebuffs.Allow() {
			return err
		}
		if err := w.settle(ctx, stored, may); err != nil {
			return err
		}
	}
	if w.waiting[j.Pull] == name {
		delete(w.waiting, j.Pull)
	}
	var err error
	if j.Reply == "" {
		err = w.api.approve(ctx, j.Pull, j.Comment)
	} else {
		err = w.api.reply(ctx, j.Pull, fmt.Sprintf("@%s %s %s", j.User, quote(j.Line), j.Reply))
	}
	if hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusUnprocessableEntity) { // as for a deleted comment
		w.log.Warn("GitHub refused the answer to a comment", "channel", j.Pull.channel(), "error", err)
		return nil
	}
	return err
}

func (w *worker) settle(ctx context.Context, stored *slot[job], may bool) error {
	j := &stored.Value
	cmd, err := parseCommand(j.Line)
	switch j.Settled = true; {
	case !may:
		j.Reply = "was not sent: it takes write access to this repository."
	case err != nil:
		j.Reply = "was not understood. " + usage + " Put quotes round a name that has spaces."
	case time.Since(j.At) > commandLife:
		j.Reply = "was not sent: it was held up for over ten minutes. Comment again if you still want it."
	default:
		j.Reply = "may or may not have reached the box, as the coordinator was interrupted. Look at the run before sending it again."
		if err := stored.save(ctx, w.bucket); err != nil {
			return err
		}
		j.Reply = w.send(ctx, j, cmd)
	}
	return stored.save(ctx, w.bucket)
}

// send returns the reply that the outcome calls for, if any.
func (w *worker) send(ctx context.Context, j *job, cmd protocol.Command) string {
	channel := w.channelOf(j.Pull)
	result := w.hub.Send(ctx, fanout.Dispatch{Channel: channel, Command: cmd, From: j.User + " on GitHub"})
	w.log.Info("command from a comment", "channel", channel, "command", cmd.Type, "by", j.User, "outcome", result.Outcome)
	switch result.Outcome {
	case protocol.Handled:
		if revision := w.board.Owner(channel).Revision; cmd.Type == protocol.CommandReplay && revision != "" {
			if now, err := w.api.state(ctx, j.Pull); err == nil && !board.SameRevision(revision, now.head) {
				return "was handled, but the box has the commit " + quote(revision) + ", not this pull request's head, so no status will follow."
			}
		}
		return ""
	case protocol.Refused:
		return "was refused by the box: " + quote(result.Error)
	case protocol.NoOwner:
		return "reached no box: " + quote(result.Error)
	}
	return "has an unknown outcome: " + quote(result.Error)
}
