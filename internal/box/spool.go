package box

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/scenerelay/scenerelay/internal/bell"
	"github.com/scenerelay/scenerelay/protocol"
)

// A spool is all that a box has to send: the journals that dead boxes of its
// channel left in the data folder, oldest first, and then its own.
type spool struct {
	root string
	own  *journal
	log  *slog.Logger
	// floors holds the next free number of each run in the journals that were left.
	floors map[string]int64
	// grown is rung by each write.
	grown bell.Bell

	mu       sync.Mutex
	journals []*journal
}

func openSpool(data, channel string, log *slog.Logger) (*spool, error) {
	root, err := filepath.Abs(filepath.Join(data, "spool"))
	s := &spool{root: root, log: log, floors: map[string]int64{}, grown: bell.New()}
	if err == nil {
		err = s.exclusively(func() error { return s.open(fmt.Sprintf("%.16x-", sha256.Sum256([]byte(channel))), channel) })
	}
	if err != nil {
		return nil, fmt.Errorf("open the spool: %w; choose another folder with --data", err)
	}
	return s, nil
}

// exclusively keeps other boxes from seeing a journal that is half made or half removed.
func (s *spool) exclusively(change func() error) error {
	if err := os.MkdirAll(s.root, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.root, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

func (s *spool) open(prefix, channel string) error {
	entries, err := os.ReadDir(s.root)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir := filepath.Join(s.root, entry.Name())
		if j, err := openJournal(dir, channel); err == nil {
			j.noteFloors(s.floors)
			s.journals = append(s.journals, j)
		} else if !errors.Is(err, errInUse) {
			s.log.Warn("a spool was left as it is", "folder", dir, "error", err)
		}
	}
	dir := filepath.Join(s.root, prefix+time.Now().UTC().Format("20060102T150405.000000-")+rand.Text()[:6])
	if err = os.Mkdir(dir, 0o700); err == nil {
		s.own, err = openJournal(dir, channel)
	}
	if err != nil {
		return err
	}
	for _, folder := range []string{dir, s.root} {
		if f, err := os.Open(folder); err == nil {
			_ = f.Sync() // Windows cannot, and need not
			f.Close()
		}
	}
	s.journals = append(s.journals, s.own)
	return nil
}

// dir is a folder that only this box uses.
func (s *spool) dir() string { return s.own.dir }

// write adds records, which are safe only after a sync. They may be sent before.
func (s *spool) write(records []protocol.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.grown.Ring()
	return s.own.write(records)
}

func (s *spool) sync() error { return s.own.events.Sync() }

func (s *spool) empty() bool { return s.front() == nil }

// front returns the oldest journal that has something to send, or nil.
func (s *spool) front() *journal {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.journals {
		if j.sent < j.size {
			return j
		}
	}
	return nil
}

// forward hands store the oldest events, and forgets them if it succeeds. It
// reports whether there were any. Calls must not be concurrent.
func (s *spool) forward(store func([]protocol.Record) error) (bool, error) {
	j := s.front()
	if j == nil {
		return false, nil
	}
	s.mu.Lock()
	from, to := j.sent, j.size
	s.mu.Unlock()
	records, end, err := j.read(from, to, func(err error) { s.log.Error("a damaged line of a spool was skipped", "folder", j.dir, "error", err) })
	if err == nil && len(records) > 0 {
		err = store(records)
	}
	if err != nil {
		return true, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := j.advance(end); err != nil { // at worst, a later box sends them again
		s.log.Warn("the spool's place was not saved", "error", err)
	}
	return true, nil
}

// close removes the journals that are all sent, and counts the events in the rest.
func (s *spool) close() (left int) {
	err := s.exclusively(func() (err error) {
		for _, j := range s.journals {
			left += j.unsent()
			if j.close(); j.sent == j.size {
				err = errors.Join(err, os.RemoveAll(j.dir))
			}
		}
		return err
	})
	if err != nil {
		s.log.Warn("a spool was not tidied", "error", err)
	}
	return left
}
