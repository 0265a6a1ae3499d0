// Package natsembed runs a NATS server with JetStream inside the process,
// alone or as one node of a cluster, with the settings that the relay's
// promises need: every write is synced before it is acknowledged, and no second
// server can open the same folder.
package natsembed

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// startTimeout allows for checking a store of many gigabytes after a crash.
const startTimeout = 10 * time.Minute

// ErrLocked is wrapped by the error for a folder that another server is using.
var ErrLocked = errors.New("in use by another server")

// Options configure a server. Only Dir is required.
type Options struct {
	// Dir holds the store. It is created if need be.
	Dir string
	// Listen is the host:port for NATS clients; port 0 picks a free one. By
	// default there is none, and only [Server.InProcess] reaches the server.
	Listen string
	// Logger gets the server's warnings and errors. The default is slog.Default().
	Logger *slog.Logger
}

// A Server is a running NATS server.
type Server struct {
	nats *server.Server
	lock *flock.Flock
}

// Start returns once the server has recovered its store and accepts clients.
func Start(o Options) (*Server, error) {
	config, err := o.config()
	if err != nil {
		return nil, err
	}
	ns, err := server.NewServer(config)
	if err != nil {
		return nil, err
	}
	lock, err := lockDir(o.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{nats: ns, lock: lock}
	log := newLogger(o.Logger)
	ns.SetLogger(log, false, false)
	ns.Start()
	for deadline := time.Now().Add(startTimeout); !ns.ReadyForConnections(100 * time.Millisecond); {
		if fatal := log.fatal.Load(); fatal != nil {
			return nil, errors.Join(fmt.Errorf("start NATS: %s", *fatal), s.Close())
		}
		if time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("NATS was not ready after %v", startTimeout), s.Close())
		}
	}
	return s, nil
}

func (o Options) config() (*server.Options, error) {
	if o.Dir == "" {
		return nil, errors.New("natsembed: Options.Dir is empty")
	}
	config := &server.Options{JetStream: true, StoreDir: o.Dir, SyncAlways: true, NoSigs: true, DontListen: o.Listen == ""}
	var err error
	if o.Listen != "" {
		config.Host, config.Port, err = splitAddress(o.Listen)
	}
	return config, err
}

func splitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	if port, err = strconv.Atoi(digits); err != nil {
		return "", 0, fmt.Errorf("address %s: the port is not a number", address)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	return host, port, nil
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

// InProcess is the option that makes nats.Connect reach s without a socket.
func (s *Server) InProcess() nats.Option { return nats.InProcessServer(s.nats) }

// URL is where clients connect, if Options.Listen was set.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Close stops the server, flushes its store and frees the folder.
func (s *Server) Close() error {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	return s.lock.Unlock()
}

// Health returns an error if the server cannot do its job, as after a disk
// error, which its clients see only as silence.
func (s *Server) Health() error {
	if status := s.nats.Healthz(nil); status.Error != "" {
		return errors.New(status.Error)
	}
	return nil
}

// Capacity is how many bytes the server will store: three quarters of the room
// that its disk had at the start.
func (s *Server) Capacity() int64 { return s.nats.JetStreamConfig().MaxStore }
