package box

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

// StatusNotStarted is the exit status for a command that cannot be run, as in a shell.
const StatusNotStarted = 127

// A launch is one execution of the command. The box's mutex guards it.
type launch struct {
	replay      protocol.Command
	commandFile string
	runs        runs
	// heard is when the last event came, and settled when the launch began or its run ended.
	heard, settled time.Time
	// cause is why the box has been ending it since endBegan, or "".
	cause    string
	endBegan time.Time
	// cut is true if the box stopped an active run, and killed if it ended the process.
	cut, killed bool
	status      int
}

func (l *launch) partial() bool { return l.replay.File != "" || l.replay.Team != "" }

// launch runs the command once, as the replay that is waiting.
func (b *box) launch() *launch {
	b.mu.Lock()
	replay := *b.replay
	// The CLI reads its command file from the top, so each launch has a new one.
	l := &launch{replay: replay, settled: time.Now(), commandFile: filepath.Join(b.spool.dir(), "commands-"+rand.Text()+".jsonl")}
	l.runs = runs{floors: b.floors, inherited: b.spool.floors, describe: func(h protocol.Header) protocol.Launch {
		return protocol.Launch{Header: h, Box: b.Name, Claim: b.claim.ID, Revision: b.Revision, Teams: b.claim.Teams,
			Partial: l.partial(), File: replay.File, Team: replay.Team}
	}}
	b.current, b.replay = l, nil
	err := os.WriteFile(l.commandFile, nil, 0o600)
	b.mu.Unlock()
	defer os.Remove(l.commandFile)

	if err == nil {
		err = b.execute(l)
	}
	if err != nil {
		b.Logger.Error("the command did not start", "error", err)
		l.status = StatusNotStarted
	}
	b.mu.Lock()
	b.current = nil
	err = b.spool.write(l.runs.close(l.status, l.cause))
	b.mu.Unlock()
	if err = errors.Join(err, b.spool.sync()); err != nil {
		b.Logger.Error("the command's exit was not logged", "error", err)
	}
	switch {
	case l.killed && (l.cause == protocol.CauseReleased || l.cause == protocol.CauseReplay && l.cut && l.runs.active == nil):
		l.status = 0 // as for a run that stops when asked
	case l.cause == protocol.CauseInterrupted && l.cut && l.status == 0:
		l.status = 128 + int(syscall.SIGTERM) // the CLI takes the box's own run:stop for a success
	}
	return l
}

// execute returns once the command has exited and its last events are in the spool.
func (b *box) execute(l *launch) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	prefix := "/" + rand.Text()
	server := &http.Server{Handler: b.receiver(l, prefix), ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends with the shutdown
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), linger)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}()

	argv := replayArgs(b.Command, b.Scenes, l.replay)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = b.Stdin, b.Stdout, b.Stderr, linger
	cmd.Env = append(slices.Clone(b.Env), fmt.Sprintf("SCENETEST_REPORT_URL=http://%s%s/events", listener.Addr(), prefix),
		"SCENETEST_COMMAND_FILE="+l.commandFile)
	g, err := startGroup(cmd)
	if err != nil {
		return err
	}
	defer g.close()
	b.attend(l, g)
	l.status = g.status
	return nil
}

// receiver is the receiver core for one launch. Other users of the machine do not
// know its prefix, and web pages are turned away even if they do.
func (b *box) receiver(l *launch, prefix string) http.Handler {
	core := relay.NewReceiver(relay.ReceiverOptions{Logger: b.Logger, OnCommand: b.onCommand,
		Sinks: []relay.Sink{relay.SinkFunc(func(_ context.Context, records []protocol.Record) error { return b.accept(l, records) })}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		known := subtle.ConstantTimeCompare([]byte(path.Dir(r.URL.Path)), []byte(prefix)) == 1
		if !known || auth.CheckLocal(r) != nil || auth.CheckSameOrigin(r, "") != nil {
			http.Error(w, "only the box's own command may post here, at SCENETEST_REPORT_URL", http.StatusForbidden)
			return
		}
		core.ServeHTTP(w, r)
	})
}

// accept returns once records are synced to the spool.
func (b *box) accept(l *launch, records []protocol.Record) error {
	b.mu.Lock()
	if b.current != l {
		b.mu.Unlock()
		return errors.New("the command has exited")
	}
	b.learnTeams(records)
	wasActive := l.runs.active != nil
	err := b.spool.write(l.runs.add(records))
	if l.heard = time.Now(); l.runs.active == nil && (wasActive || slices.ContainsFunc(records, isStart)) {
		l.settled = l.heard
	}
	b.mu.Unlock()
	if err = errors.Join(err, b.spool.sync()); err != nil {
		b.Logger.Error("events were refused: the spool cannot be written", "error", err)
	}
	return err
}

func isStart(r protocol.Record) bool { return r.Start }

// tell appends a command to the file that the CLI tails.
func (l *launch) tell(cmd protocol.Command) error {
	line, err := protocol.EncodeCommand(cmd)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(l.commandFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}
