package relay

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/scenerelay/scenerelay/protocol"
)

// A JSONLSink appends events to a file, one a line. It is never cleared.
type JSONLSink struct {
	path string
	mu   sync.Mutex
}

// NewJSONLSink returns a sink that creates path, and its folders, when it first
// needs them. It holds no file open, so it needs no closing, and the file may be
// moved away at any time.
func NewJSONLSink(path string) *JSONLSink { return &JSONLSink{path: path} }

// Write returns once the events are synced to the file.
func (s *JSONLSink) Write(_ context.Context, records []protocol.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	var lines []byte
	if endsInMidLine(file) {
		lines = append(lines, '\n')
	}
	for _, r := range records {
		lines = append(append(lines, r.Payload...), '\n')
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Sync(), file.Close())
}

// endsInMidLine is true after a crash in mid-write, or an edit by hand.
func endsInMidLine(file *os.File) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	last := []byte{'\n'}
	_, _ = file.ReadAt(last, info.Size()-1) // an empty file leaves it as it is
	return last[0] != '\n'
}
