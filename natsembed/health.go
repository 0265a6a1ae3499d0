package natsembed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	watchInterval = 250 * time.Millisecond
	// doubtLimit is how long a lone server may call itself unhealthy for one
	// reason other than a write error. It does so briefly while it creates a stream.
	doubtLimit = 5 * time.Second
	// Relaunches are spaced between these, in case the disk passes the trial write
	// and then fails again.
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
	// trialBytes is the size of the store's largest files, so a disk that takes it has real room.
	trialBytes = 8 << 20
)

// Health returns an error while the store is stopped by a full or failing disk,
// which clients see only as silence. The server opens the store again by itself
// once the disk takes writes.
func (s *Server) Health() error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Ready returns nil if the server is healthy and, in a cluster, has caught up
// with the leader of everything that it holds. In a rolling restart, wait for it
// before stopping the next node.
func (s *Server) Ready() error {
	if err := s.Health(); err != nil || s.opts.Cluster == nil {
		return err
	}
	ns := s.nats.Load()
	if ns.NumRemotes() == 0 {
		return errors.New("no peer is connected")
	}
	if status := ns.Healthz(nil); status.Error != "" {
		return errors.New(status.Error)
	}
	return nil
}

// watch relaunches the server after a write error, which NATS never clears.
func (s *Server) watch(ctx context.Context) {
	retry, healthy, relaunched, doubt := firstRetry, time.Now(), time.Time{}, ""
	for wait := watchInterval; ; {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		wait = watchInterval
		if s.Health() == nil {
			problem, certain := diagnose(s.nats.Load())
			if !certain && (problem == "" || problem != doubt || s.opts.Cluster != nil) {
				healthy, doubt = time.Now(), problem
			} else if certain || time.Since(healthy) > doubtLimit {
				s.fault.Store(new(fmt.Errorf("%s; check that the disk has room and works", problem)))
				s.log.Error("the store has stopped; it will be opened again once its disk takes writes", "dir", s.opts.Dir, "error", problem)
				if retry = min(2*retry, lastRetry); time.Since(relaunched) > 2*lastRetry {
					retry = firstRetry
				}
				wait = retry
			}
		} else if err := s.relaunch(); err != nil {
			s.log.Debug("the store cannot be opened yet", "error", err)
			wait = retry
		} else {
			healthy, relaunched = time.Now(), time.Now()
			s.fault.Store(nil)
			s.log.Info("the store is open again")
		}
	}
}

// diagnose returns what is wrong with ns, and whether only a relaunch can cure it.
func diagnose(ns *server.Server) (problem string, certain bool) {
	config := ns.JetStreamConfig()
	if config == nil || !ns.JetStreamEnabled() {
		return "JetStream has turned itself off", true
	}
	for _, e := range ns.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if strings.Contains(e.Error, "write error") {
			return e.Error, true
		}
		// NATS takes any stray file, such as a .DS_Store, for an account or a stream that it has lost.
		if info, err := os.Stat(filepath.Join(config.StoreDir, e.Account, "streams", e.Stream)); e.Account == "" || err == nil && info.IsDir() {
			problem = e.Error
		}
	}
	return problem, false
}

// relaunch leaves the old server up, for its readers, until the disk passes a trial write.
func (s *Server) relaunch() error {
	if err := tryWrite(filepath.Join(s.opts.Dir, "trial")); err != nil {
		return err
	}
	config, err := s.opts.config()
	if err != nil {
		return err
	}
	halt(s.nats.Load())
	return s.launch(config)
}

func tryWrite(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, trialBytes))
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(path))
}
