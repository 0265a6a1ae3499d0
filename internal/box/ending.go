package box

import (
	"os"
	"syscall"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// linger is how long a command that must end gets after its run:end, to write
	// its report. The CLI would then idle for a whole scene timeout.
	linger = time.Second
	// termPatience is the time between SIGTERM and SIGKILL.
	termPatience = 2 * time.Second
	// gracePeriods bounds the wait for a run that is busy but does not stop.
	gracePeriods = 3
	// endingPoll is how often the box looks at a command that must end.
	endingPoll = 20 * time.Millisecond
)

// attend waits for the command to exit, and sees that it does if it must.
func (b *box) attend(l *launch, g *group) {
	var poll <-chan time.Time
	var killAt time.Time
	for {
		var signal os.Signal
		select {
		case <-g.exited:
			// npm dies of a signal at once, while the CLI under it has yet to send run:end.
			for b.interrupted && g.alive() && time.Now().Before(killAt) {
				time.Sleep(endingPoll)
			}
			return
		case signal = <-b.Signals:
		case <-b.wake:
		case <-poll:
		}
		b.mu.Lock()
		now := time.Now()
		if signal != nil {
			b.exiting = true
			l.end(protocol.CauseInterrupted)
		} else if b.lost == protocol.KindReleased {
			l.end(protocol.CauseReleased)
		}
		switch {
		case signal != nil && b.interrupted:
			killAt = now
		case signal != nil:
			b.interrupted, killAt = true, now.Add(interruptPatience)
			g.signal(signal)
		case l.cause == "" || !killAt.IsZero():
		case l.runs.active == nil && now.Sub(l.settled) > linger:
			l.killed, killAt = true, now.Add(termPatience)
			g.signal(syscall.SIGTERM)
		case l.runs.active != nil && (min(now.Sub(l.heard), now.Sub(l.endBegan)) > b.Grace || now.Sub(l.endBegan) > gracePeriods*b.Grace):
			// SIGTERM would make the CLI report every remaining scene as failed.
			b.Logger.Warn("the run did not stop when asked; killing it")
			l.killed, killAt = true, now
		}
		if l.cause != "" {
			poll = time.After(endingPoll)
		}
		b.mu.Unlock()
		if !killAt.IsZero() && !now.Before(killAt) {
			g.signal(os.Kill)
		}
	}
}

// end asks the launch to end. A later cause outranks a replay.
func (l *launch) end(cause string) {
	switch l.cause {
	case "":
		l.cause, l.endBegan, l.cut = cause, time.Now(), l.runs.active != nil || l.runs.unheard()
		_ = l.tell(protocol.Command{Type: protocol.CommandStop}) // if it cannot be asked, it is killed
	case protocol.CauseReplay:
		l.cause = cause
	}
}
