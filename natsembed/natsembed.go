// Package natsembed runs a NATS server with JetStream inside the process,
// alone or as one node of a cluster, with the settings that the relay's
// promises need: every write is synced before it is acknowledged, no second
// server can open the same folder, and a store that a disk error has stopped is
// opened again once the disk works.
package natsembed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// startTimeout allows for checking a store of many gigabytes after a crash.
const startTimeout = 10 * time.Minute

// ErrLocked is wrapped by the error for a folder that another server is using.
var ErrLocked = errors.New("in use by another server")

// A Server is a running NATS server. Its methods are safe for concurrent use.
type Server struct {
	opts Options
	log  *slog.Logger
	lock *flock.Flock
	url  string

	// The watchdog replaces nats, and sets fault, until stop ends it.
	nats     atomic.Pointer[server.Server]
	fault    atomic.Pointer[error]
	stop     context.CancelFunc
	watchdog sync.WaitGroup
}

// Start returns once the server has recovered its store and accepts clients. It
// does not wait for a node's peers; see [Server.Ready].
func Start(o Options) (*Server, error) {
	config, err := o.config()
	if err != nil {
		return nil, err
	}
	s := &Server{opts: o, log: cmp.Or(o.Logger, slog.Default()).With("component", "nats")}
	if s.lock, err = lockDir(o.Dir); err != nil {
		return nil, err
	}
	if err := s.launch(config); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	if ns := s.nats.Load(); o.Listen != "" {
		s.url, s.opts.Listen = ns.ClientURL(), ns.Addr().String() // a relaunch keeps the port
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.watchdog.Go(func() { s.watch(ctx) })
	return s, nil
}

func (s *Server) launch(config *server.Options) error {
	ns, err := server.NewServer(config)
	if err != nil {
		return err
	}
	log := &logger{log: s.log}
	ns.SetLogger(log, false, false)
	ns.Start()
	for deadline := time.Now().Add(startTimeout); err == nil && !ns.ReadyForConnections(100*time.Millisecond); {
		if fatal := log.fatal.Load(); fatal != nil {
			err = fmt.Errorf("start NATS: %s", *fatal)
		} else if time.Now().After(deadline) {
			err = fmt.Errorf("NATS was not ready after %v", startTimeout)
		}
	}
	if err != nil {
		halt(ns)
		return err
	}
	s.nats.Store(ns)
	return nil
}

// halt stops ns. A node first hands what it leads to its peers, while it still
// carries its clients' messages, so that they need not wait for an election.
func halt(ns *server.Server) {
	if ns.JetStreamIsClustered() {
		ns.LameDuckShutdown()
	}
	ns.Shutdown()
	ns.WaitForShutdown()
}

// lockDir is needed because two servers on one folder both acknowledge writes,
// and each overwrites the other's.
func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	held, err := lock.TryLock()
	if err == nil && !held {
		err = fmt.Errorf("the data folder %s is %w", dir, ErrLocked)
	}
	return lock, err
}

// InProcess is the option that makes nats.Connect reach s without a socket or a token.
func (s *Server) InProcess() nats.Option {
	return func(o *nats.Options) error {
		o.InProcessServer, o.Token = inProcess{s}, cmp.Or(s.opts.Token, o.Token)
		return nil
	}
}

// inProcess follows a server through its relaunches.
type inProcess struct{ *Server }

func (p inProcess) InProcessConn() (net.Conn, error) { return p.nats.Load().InProcessConn() }

// URL is where clients connect, if Options.Listen was set.
func (s *Server) URL() string { return s.url }

// Capacity is how many bytes the server will store: three quarters of the room
// that its disk had at the start.
func (s *Server) Capacity() int64 {
	if config := s.nats.Load().JetStreamConfig(); config != nil {
		return config.MaxStore
	}
	return 0
}

// Close stops the server, flushes its store and frees the folder. A cluster node
// first hands over its leaderships, which takes about a second. Close may be
// called more than once.
func (s *Server) Close() error {
	s.stop()
	s.watchdog.Wait()
	halt(s.nats.Load())
	return s.lock.Unlock()
}
