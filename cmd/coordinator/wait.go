package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/term"
)

const (
	// waitPoll is the time between two looks at the channel's runs. Asking anew each
	// time leaves nothing to resume after a restart, and needs no coordinator.
	waitPoll = 400 * time.Millisecond
	// firstContact is how long the cluster has to answer at all, so that a wrong address fails soon.
	firstContact = 5 * time.Second
	// waitPage is how many newer runs may begin between two looks.
	waitPage = 10
)

// verdictStatus leaves 1, as for any error, to a run that failed.
var verdictStatus = map[runstate.Status]int{runstate.Failed: 1, runstate.Cancelled: 2, runstate.Abandoned: 3}

const timedOut = 4

func waitCommand() *cli.Command {
	return &cli.Command{
		Name:  "wait",
		Usage: "Wait for a run's verdict, and exit 0 only if it passed",
		Description: `It follows the channel's latest run, and waits for one if there is none. If that
run is already over it answers at once, so in CI name the commit with --revision.
Then a partial replay passes only if every scene's latest result on the commit does.

Exit status: 0 passed, 1 failed (or an error), 2 cancelled, 3 abandoned, 4 timed out.

Examples:
  coordinator wait --channel demo
  coordinator wait --url https://relay.example.com --channel acme:shop:42 --revision "$SHA" --timeout 30m
  coordinator wait --nats nats://127.0.0.1:4222 --channel demo --next --json`,
		Flags: append([]cli.Flag{
			app.ChannelFlag(),
			app.String("revision", "", "heed only the runs of this commit `SHA`"),
			app.String("run", "", "heed only the run with this `ID`"),
			app.Bool("next", "pass over the runs that are there already"),
			app.Duration("timeout", 0, "how long to wait (default: for ever)"),
			app.Bool("json", "print the run and its failures as JSON"),
		}, app.RouteFlags()...),
		Action: wait,
	}
}

func wait(ctx context.Context, c *cli.Command) error {
	if c.Args().Present() {
		return fmt.Errorf("wait takes no arguments, but got %q; see `coordinator wait --help`", c.Args().First())
	}
	route, err := app.OpenRoute(c, nil)
	if err != nil {
		return err
	}
	defer route.Close()
	source, err := openSource(ctx, route, c.String("channel"))
	if err != nil {
		return err
	}
	defer source.close()
	w := &waiter{source: source, next: c.Bool("next"), query: board.Query{Limit: waitPage, ID: c.String("run"), Revision: c.String("revision")}}
	report, err := w.await(ctx, c.Duration("timeout"))
	if err != nil {
		return err
	}
	if c.Bool("json") {
		err = printJSON(report)
	} else {
		_, err = io.WriteString(os.Stdout, describeReport(report))
	}
	switch {
	case err != nil:
		return err
	case report.Status != runstate.Passed:
		return cli.Exit("", verdictStatus[report.Status])
	case report.Partial && w.commit != nil && w.commit.Status != runstate.Passed:
		return fmt.Errorf("the commit has not passed: by their latest results, %d of its scenes pass and %d fail; replay the rest, or the whole run",
			w.commit.Passing, w.commit.Failing)
	}
	return nil
}

// A waiter follows a channel's runs until one has a verdict.
type waiter struct {
	source *source
	query  board.Query
	next   bool

	reached bool
	// old holds the runs that --next passes over, and watched is the one being followed.
	old     []board.Run
	watched board.Run
	// commit is the verdict on --revision.
	commit *board.Commit
	said   string
}

// await waits for ever if timeout is 0.
func (w *waiter) await(ctx context.Context, timeout time.Duration) (*board.Report, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var trouble string // why the last look failed, if it did
	for began := time.Now(); ctx.Err() == nil; {
		report, err := w.look(ctx)
		switch {
		case report != nil:
			return report, nil
		case ctx.Err() != nil:
		case err == nil, w.reached && isGone(err):
			trouble = ""
		case client.Permanent(err), !w.reached && time.Since(began) > firstContact:
			return nil, err
		default:
			if trouble = ": " + err.Error(); w.reached {
				w.say("the connection was lost; still trying")
			}
		}
		select {
		case <-time.After(waitPoll):
		case <-ctx.Done():
		}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, cli.Exit(fmt.Sprintf("no verdict within %v%s", timeout, trouble), timedOut)
	}
	return nil, errors.New("interrupted before the run had a verdict")
}

// isGone is true for a run that was removed, and for a proxy's 404 while its relays restart.
func isGone(err error) bool {
	refusal, ok := errors.AsType[*client.StatusError](err)
	return errors.Is(err, fanout.ErrNoRun) || ok && refusal.Status == http.StatusNotFound
}

// look returns a report once there is a verdict.
func (w *waiter) look(ctx context.Context) (*board.Report, error) {
	page, err := w.source.runs(ctx, w.query)
	if err != nil {
		return nil, err
	}
	runs := page.Runs
	w.commit = page.Commit
	if !w.reached && w.next {
		w.old = slices.Clone(runs)
	}
	w.reached = true
	same := func(a, b board.Run) bool { return a.ID == b.ID && a.Began == b.Began }
	if first := slices.IndexFunc(runs, func(run board.Run) bool {
		return slices.ContainsFunc(w.old, func(old board.Run) bool { return same(old, run) })
	}); first >= 0 {
		runs = runs[:first]
	}
	if len(runs) == 0 {
		w.say(fmt.Sprintf("waiting for a run in the channel %s", w.source.channel))
		return nil, nil
	}
	// The watched run's own verdict comes first; otherwise a newer run takes its place.
	at := slices.IndexFunc(runs, func(run board.Run) bool { return same(run, w.watched) && !run.Status.Active() })
	if w.watched = runs[max(at, 0)]; w.watched.Status.Active() {
		w.say(fmt.Sprintf("run %s %s: %d%%, %s", w.watched.ID, w.watched.Status, w.watched.Pct, w.watched.Describe()))
		return nil, nil
	}
	report, err := w.source.failures(ctx, w.watched.ID)
	if err != nil || report.Status.Active() { // late events have revived it
		return nil, err
	}
	return report, nil
}

// say prints progress, unless it is what was printed last.
func (w *waiter) say(line string) {
	if line != w.said {
		w.said = line
		fmt.Fprintln(os.Stderr, term.Line(line))
	}
}

func describeReport(r *board.Report) string {
	var text strings.Builder
	list := func(title string, faults []string) {
		fmt.Fprintf(&text, "FAILED %s\n", term.Line(title))
		for _, fault := range faults {
			for line := range strings.Lines(strings.TrimSpace(term.Text(fault))) {
				fmt.Fprintf(&text, "  | %s\n", strings.TrimRight(line, "\n"))
			}
		}
	}
	for _, s := range r.Scenes {
		title := s.Name
		if where := strings.Trim(s.File+", "+s.Team.Name, ", "); where != "" {
			title += " (" + where + ")"
		}
		if s.Flaky {
			title += " [flaky]"
		}
		list(title, s.Faults())
	}
	if faults := r.Outside.Faults(); len(faults) > 0 {
		list("outside any scene", faults)
	}
	verdict := fmt.Sprintf("run %s %s: %s", r.ID, r.Status, r.Describe())
	if r.Partial {
		verdict += " (a partial replay)"
	}
	return text.String() + term.Line(verdict) + "\n"
}
