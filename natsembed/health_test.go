package natsembed

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileManagersLitterIsNoFaultButALostStreamIs(t *testing.T) {
	dir := t.TempDir()
	s, err := Start(Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	streams := filepath.Join(dir, "jetstream", "$G", "streams")
	for _, file := range []string{filepath.Join(dir, "jetstream", ".DS_Store"), filepath.Join(streams, "Thumbs.db")} {
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if problem, _ := diagnose(s.nats.Load()); problem != "" {
		t.Errorf("with stray files: %s", problem)
	}
	if err := os.Mkdir(filepath.Join(streams, "LOST"), 0o700); err != nil {
		t.Fatal(err)
	}
	if problem, _ := diagnose(s.nats.Load()); problem == "" {
		t.Error("a stream that did not open went unnoticed")
	}
}
