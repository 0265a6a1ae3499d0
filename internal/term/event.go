package term

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// clock is the width of the time that starts a line.
const clock = "            "

// Event describes an event for people: a line, and an error's lines indented below it.
func Event(payload []byte) string {
	event, err := protocol.DecodeEvent(payload)
	if err != nil {
		if event, err = protocol.DecodeFact(payload); err != nil {
			return clock + " ? " + Line(string(payload))
		}
	}
	indent, summary, failure := describe(event)
	if summary == "" {
		summary = string(payload)
	}
	line := time.UnixMilli(int64(event.Meta().Timestamp)).Format("15:04:05.000 ") + strings.Repeat("  ", indent) + Line(summary)
	for detail := range strings.Lines(strings.TrimSpace(Text(failure))) {
		line += "\n" + clock + "     | " + strings.TrimRight(detail, "\n")
	}
	return line
}

func describe(event protocol.Event) (indent int, summary, failure string) {
	switch e := event.(type) {
	case protocol.RunStart:
		return 0, fmt.Sprintf("run %s started, with %v scenes", e.RunID, e.SceneCount), ""
	case protocol.SceneStart:
		return 1, fmt.Sprintf("scene %s (%s)", e.Name, strings.TrimSuffix(e.File+", "+e.Team.Name, ", ")), ""
	case protocol.ActionStart:
		return 2, fmt.Sprintf("%s: %s %s ...", e.Actor, e.Action, e.Target), ""
	case protocol.ActionEnd:
		return 2, fmt.Sprintf("%s: %s %s %s in %v ms", e.Actor, e.Action, e.Target, choose(e.Error == "", "done", "FAILED"), e.Duration), e.Error
	case protocol.Assertion:
		return 2, choose(e.Result, "ok ", "FAILED ") + e.Description, ""
	case protocol.Warning:
		return 2, fmt.Sprintf("warning for %s at %s: %s", e.Actor, e.Selector, e.Message), ""
	case protocol.SceneEnd:
		return 1, fmt.Sprintf("scene %s: %s in %v ms", e.Name, e.Status, e.Duration), e.Error
	case protocol.RunProgress:
		return 0, fmt.Sprintf("progress %v%%, %v failing, %v flaky", e.Pct, e.Failing, e.Flaky), ""
	case protocol.RunPaused:
		return 0, "run paused", ""
	case protocol.RunResumed:
		return 0, "run resumed", ""
	case protocol.RunEnd:
		s := e.Summary
		return 0, fmt.Sprintf("run %s in %v ms: %v of %v scenes completed, %v of %v assertions passed",
			choose(e.Cancelled != nil && *e.Cancelled, "cancelled", "ended"), e.Duration, s.Completed, s.Scenes, s.Assertions.Passed, s.Assertions.Total), ""
	case protocol.Gap:
		return 0, fmt.Sprintf("%v of this run's events are missing", e.Missing), ""
	case protocol.Removed:
		return 0, fmt.Sprintf("run %s was removed (%s)", e.Run, e.Reason), ""
	case protocol.Launch:
		return 0, "launched" + phrase(" by the box ", e.Box) + phrase(" at revision ", e.Revision) + scope(e.File, e.Team), ""
	case protocol.Exit:
		return 0, fmt.Sprintf("the command exited with status %v and no run:end%s", e.Status, phrase("; the box ended it: ", e.Cause)), ""
	}
	return 0, "", ""
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// phrase is lead and text, or nothing if there is no text.
func phrase(lead, text string) string { return choose(text == "", "", lead+text) }

func scope(file, team string) string {
	return phrase(", only the file ", file) + phrase(", only the team ", team)
}

// Frame describes a viewer's frame that is not events.
func Frame(kind string, raw []byte) string {
	switch kind {
	case protocol.KindReset:
		return "that place in the channel is not stored; starting from the current run"
	case protocol.KindCut:
		return "events at this point are no longer stored"
	case protocol.KindNotice:
		var n protocol.Notice
		if json.Unmarshal(raw, &n) == nil {
			return Line(fmt.Sprintf("%s sent %s%s: %s%s", cmp.Or(n.From, "someone"), n.Command.Type, scope(n.Command.File, n.Command.Team),
				n.Outcome, phrase("; ", n.Error)))
		}
	}
	return Line(string(raw))
}
