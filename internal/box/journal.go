package box

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	spoolFormat = 1
	// frameBytes is where a frame ends. One is in flight at a time.
	frameBytes = 256 << 10
	// reclaimBytes is the size at which a journal that is all sent starts over.
	reclaimBytes = 8 << 20
)

var errInUse = errors.New("a running box is using it")

// A journal is one box's events on disk: a folder with "events.jsonl", a line
// {"seq":N,"payload":EVENT} for each; "state.json"; and a "lock" that the box
// holds while it lives.
type journal struct {
	dir, channel  string
	lock          *flock.Flock
	events, state *os.File
	// The bytes before sent are stored by a relay, and those before size are whole lines.
	sent, size int64
}

type journalState struct {
	Format  int    `json:"v"`
	Channel string `json:"channel"`
	Sent    int64  `json:"sent"`
}

func openJournal(dir, channel string) (_ *journal, err error) {
	j := &journal{dir: dir, channel: channel, lock: flock.New(filepath.Join(dir, "lock"))}
	if held, err := j.lock.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, errInUse
	}
	if j.state, err = os.OpenFile(filepath.Join(dir, "state.json"), os.O_RDWR|os.O_CREATE, 0o600); err == nil {
		if j.events, err = os.OpenFile(filepath.Join(dir, "events.jsonl"), os.O_RDWR|os.O_CREATE, 0o600); err == nil {
			err = j.recover()
		}
	}
	if err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

// recover finds the journal's place. If in doubt it starts from the top: a relay
// stores a repeat once.
func (j *journal) recover() error {
	var state journalState
	if json.UnmarshalRead(j.state, &state) != nil {
		state = journalState{}
	} else if state.Format != spoolFormat {
		return fmt.Errorf("it has format %d, and this release reads format %d", state.Format, spoolFormat)
	}
	info, err := j.events.Stat()
	if err != nil {
		return err
	}
	for line, err := range j.lines(0, info.Size()) { // half a line at the end was never confirmed
		if err != nil {
			return err
		}
		if j.size += int64(len(line)); j.size == state.Sent {
			j.sent = state.Sent
		}
	}
	return errors.Join(j.state.Truncate(0), j.saveState())
}

// saveState overwrites the state in place: its length never changes.
func (j *journal) saveState() error {
	state, err := protocol.Marshal(journalState{spoolFormat, j.channel, j.sent})
	if err == nil {
		_, err = j.state.WriteAt(fmt.Appendf(nil, "%-511s\n", state), 0)
	}
	return err
}

// lines yields the whole lines between two offsets.
func (j *journal) lines(from, to int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		text := bufio.NewReaderSize(io.NewSectionReader(j.events, from, to-from), int(min(to-from, 64<<10)))
		for {
			line, err := text.ReadBytes('\n')
			if err == io.EOF || !yield(line, err) || err != nil {
				return
			}
		}
	}
}

func parseLine(line []byte) (protocol.Record, error) {
	batch, single, err := protocol.ParseBody(line)
	if err == nil && !single {
		err = errors.New("it is not one event")
	}
	if err != nil {
		return protocol.Record{}, err
	}
	return batch.Records[0], nil
}

func (j *journal) write(records []protocol.Record) error {
	var text bytes.Buffer
	for _, r := range records {
		fmt.Fprintf(&text, "{\"seq\":%d,\"payload\":%s}\n", r.Seq, r.Payload)
	}
	if _, err := j.events.WriteAt(text.Bytes(), j.size); err != nil {
		return errors.Join(err, j.events.Truncate(j.size))
	}
	j.size += int64(text.Len())
	return nil
}

// read returns one frame's records, and the offset after them. A run:start comes
// only first in a frame: a resend of one run after the start of another with the
// same id would be taken for a third.
func (j *journal) read(from, to int64, damaged func(error)) (records []protocol.Record, end int64, _ error) {
	end = from
	for line, err := range j.lines(from, to) {
		if err != nil {
			return nil, 0, err
		}
		if r, err := parseLine(line); err != nil {
			damaged(err)
		} else if r.Start && len(records) > 0 {
			break
		} else {
			records = append(records, r)
		}
		if end += int64(len(line)); end-from >= frameBytes {
			break
		}
	}
	if end == from {
		damaged(errors.New("the file was cut short"))
		end = to
	}
	return records, end, nil
}

// advance notes that all before end is stored.
func (j *journal) advance(end int64) error {
	if j.sent = end; j.sent < j.size || j.size < reclaimBytes {
		return j.saveState()
	}
	// The old place must be gone from the disk before new events take its bytes.
	j.sent = 0
	if err := errors.Join(j.saveState(), j.state.Sync()); err != nil {
		j.sent = end
		return err
	}
	j.size = 0
	return j.events.Truncate(0)
}

func (j *journal) noteFloors(floors map[string]int64) {
	for line, err := range j.lines(0, j.size) {
		if err != nil {
			return // forwarding meets it too, and reports it
		}
		if r, err := parseLine(line); err == nil {
			floors[r.RunID] = max(floors[r.RunID], r.Seq+1)
		}
	}
}

func (j *journal) unsent() (events int) {
	for _, err := range j.lines(j.sent, j.size) {
		if events++; err != nil { // at least one is left
			break
		}
	}
	return events
}

func (j *journal) close() {
	j.events.Close()
	j.state.Close()
	j.lock.Close()
}
