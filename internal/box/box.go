// Package box runs scenetest on a machine that accepts no inbound connection. It
// takes the CLI's events on loopback, spools them to disk and forwards them, and
// carries out the commands that come back.
package box

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/internal/bell"
	"github.com/scenerelay/scenerelay/protocol"
)

// interruptPatience bounds each wait of a box that was told to quit: for its
// command, and then for its spool. CI systems allow about ten seconds in all.
const interruptPatience = 4 * time.Second

// Options configure a box. All but Teams, Stay and the streams are required.
type Options struct {
	Channel string
	Link    Link
	// Box describes this box. Teams that are left out are found out.
	protocol.Box
	// Data is the folder of the spools. Any number of boxes may share it.
	Data string

	// Command is run as it is, with no shell, in the environment Env.
	Command, Env   []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Scenes is the folder that a replay's file is relative to.
	Scenes string

	// Stay is how long to wait for a replay once the command has exited.
	Stay time.Duration
	// Grace is how long a run that was asked to end may be silent before it is killed.
	Grace time.Duration
	// Drain is how long to wait at the end for the spool to be stored.
	Drain time.Duration

	// Signals are passed on to the command, and make the box exit.
	Signals <-chan os.Signal
	Logger  *slog.Logger
}

// A Link is a box's way to the relays.
type Link interface {
	// serve keeps b's claim and forwards b's spool until ctx ends.
	serve(ctx context.Context, b *box)
}

type box struct {
	Options
	spool *spool
	// wake is for the supervisor, and described for the link.
	wake, described bell.Bell
	// interrupted is the supervisor's own.
	interrupted bool

	mu    sync.Mutex
	claim protocol.Claim
	// lost is protocol.KindReplaced or protocol.KindReleased once the claim is over.
	lost string
	// allTeams is true if the claim's teams are all that there are.
	allTeams bool
	current  *launch           // nil between launches
	replay   *protocol.Command // the next launch; the first is a replay of everything
	exiting  bool
	// problem is why the link is down, and barred that waiting will not mend it.
	problem error
	barred  bool
	// floors holds the next free number of each run of an earlier launch.
	floors map[string]int64
}

func newBox(o Options) *box {
	return &box{Options: o, wake: bell.New(), described: bell.New(), floors: map[string]int64{},
		claim: protocol.Claim{ID: rand.Text(), Box: o.Box}, allTeams: len(o.Teams) > 0, replay: new(protocol.Command)}
}

// Run runs the command, and any replays, and returns the exit status. It fails
// only before the command has started.
func Run(o Options) (status int, err error) {
	b := newBox(o)
	if err := b.claim.Check(); err != nil {
		return 0, err
	}
	if err := checkCommand(o.Command); err != nil {
		return 0, err
	}
	if b.spool, err = openSpool(o.Data, o.Channel, o.Logger); err != nil {
		return 0, err
	}
	var tasks sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	tasks.Go(func() { o.Link.serve(ctx, b) })
	if !b.allTeams {
		tasks.Go(func() { b.listTeams(ctx) })
	}
	status = b.supervise()
	b.drain()
	cancel()
	tasks.Wait()
	if left := b.spool.close(); left > 0 {
		b.Logger.Warn("events were not confirmed as stored; the next box for this channel and data folder will send them",
			"events", left, "data", o.Data, "cause", cmp.Or(b.problem, errors.New("the store did not answer in time")))
	}
	return status, nil
}

// supervise returns the status of the last launch, unless that is a partial
// replay whose success would hide the failure of the whole run.
func (b *box) supervise() (status int) {
	whole := 0
	for more := true; more; more = b.awaitReplay() {
		l := b.launch()
		switch status = l.status; {
		case l.partial() && status == 0:
			status = whole
		case !l.partial() && l.cause == "":
			whole = status
		case !l.partial() && l.cause == protocol.CauseReplay && l.runs.failed:
			status, whole = 1, 1 // as the CLI exits, if it is left the time
		}
	}
	return status
}

// awaitReplay reports whether there is another launch. If not, the box is to exit.
func (b *box) awaitReplay() bool {
	idle := time.After(b.Stay)
	for over, first := b.Stay == 0, true; ; first = false {
		b.mu.Lock()
		replay := b.replay != nil
		if b.interrupted || b.lost != "" { // a replay would be logged as the later box's run
			over, replay = true, false
		}
		b.exiting = over && !replay
		b.mu.Unlock()
		if over || replay {
			return replay
		}
		if first {
			b.Logger.Info("staying for a replay", "limit", b.Stay)
		}
		select {
		case <-b.wake:
		case <-idle:
			over = true
		case <-b.Signals:
			b.interrupted = true
		}
	}
}

// drain waits a bounded time for the spool to be stored.
func (b *box) drain() {
	patience := b.Drain
	if b.interrupted {
		patience = min(patience, interruptPatience)
	}
	for timeout, slow := time.After(patience), time.After(time.Second); !b.spool.empty(); {
		b.mu.Lock()
		barred := b.barred
		b.mu.Unlock()
		if barred {
			return
		}
		select {
		case <-b.wake:
		case <-slow:
			b.Logger.Info("waiting for the last events to be stored", "limit", patience)
		case <-timeout:
			return
		case <-b.Signals:
			return
		}
	}
}
