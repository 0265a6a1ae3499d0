package box

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func forwardAll(s *spool) (got []protocol.Record) {
	for testkit.Must(s.forward(func(records []protocol.Record) error {
		got = append(got, records...)
		return nil
	})) {
	}
	return got
}

// FuzzSpool opens whatever a crash or a disk left of a journal.
func FuzzSpool(f *testing.F) {
	for _, dir := range testkit.Must(filepath.Glob("testdata/v1/spool/*")) {
		f.Add(testkit.Must(os.ReadFile(dir+"/events.jsonl")), testkit.Must(os.ReadFile(dir+"/state.json")))
	}
	f.Add([]byte("\x00\x00\n{\"events\":[]}\n"+testkit.Event("r", 0)+"\n"), []byte(`{"v":1,"sent":-5}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, events, state []byte) {
		testkit.Must(0, os.WriteFile(filepath.Join(dir, "events.jsonl"), events, 0o600))
		testkit.Must(0, os.WriteFile(filepath.Join(dir, "state.json"), state, 0o600))
		j, err := openJournal(dir, "c")
		if err != nil {
			if !strings.Contains(err.Error(), "format") {
				t.Fatal(err)
			}
			return
		}
		defer j.close()
		j.noteFloors(map[string]int64{})
		var want [][]byte
		for line := range bytes.Lines(events[j.sent:]) {
			if r, err := parseLine(line); err == nil && bytes.HasSuffix(line, []byte("\n")) {
				want = append(want, r.Payload)
			}
		}
		added := testkit.Run("added", 0, 1)
		testkit.Must(0, j.write(added))
		got := forwardAll(&spool{journals: []*journal{j}, log: testkit.Quiet})
		if !slices.EqualFunc(got, append(want, added[0].Payload), func(r protocol.Record, p []byte) bool { return bytes.Equal(r.Payload, p) }) {
			t.Fatalf("%d events came out, want %d", len(got), len(want)+1)
		}
		if batch, err := protocol.ParseEventsFrame(protocol.AppendBatch(nil, got)); err != nil || len(batch.Records) != len(got) {
			t.Fatalf("a relay would not take them: %v %v", err, batch.Refused)
		}
	})
}

func TestSpoolGivesItsDiskBackAndLosesNothing(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := testkit.Must(openSpool(data, "c", testkit.Quiet))
	big := testkit.Must(protocol.NewRecord(fmt.Appendf(nil, `{"type":"x","timestamp":1,"pad":"%0500000d"}`, 0), 0))
	testkit.Must(0, s.write(slices.Repeat([]protocol.Record{big}, 20)))
	if got, size := len(forwardAll(s)), testkit.Must(s.own.events.Stat()).Size(); got != 20 || size != 0 {
		t.Fatalf("%d events came out, and %d bytes are left", got, size)
	}
	testkit.Must(0, s.write(testkit.Run("r", 0, 3)))
	left := s.close()
	s = testkit.Must(openSpool(data, "c", testkit.Quiet))
	if got := len(forwardAll(s)); left != 3 || got != 3 || s.close() != 0 {
		t.Errorf("%d events were left, and %d came out", left, got)
	}
}

// A relay drops an event whose run and number it has seen, so two events may share
// them only if one is the producer's own repeat of the other.
func TestNumbersAreSharedOnlyByRepeats(t *testing.T) {
	t.Parallel()
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		floors, taken := map[string]int64{}, map[string]string{}
		for launch := range 3 {
			rs := runs{floors: floors, describe: func(h protocol.Header) protocol.Launch { return protocol.Launch{Header: h} }}
			var out []protocol.Record
			for step := range 30 {
				run, seq := []string{"", "a", "b"}[random.IntN(3)], int64(random.IntN(8)-1)
				typ, mark := protocol.TypeWarning, int(seq)
				if run == "" || seq == protocol.NoSeq {
					mark = 100 + step
				}
				if seq == int64(seed%3) || seq == protocol.NoSeq && random.IntN(4) == 0 {
					typ = protocol.TypeRunStart
				}
				event := fmt.Appendf(nil, `{"type":%q,"timestamp":1,"runId":%q,"mark":"%d.%d"}`, typ, run, launch, mark)
				out = append(out, rs.add([]protocol.Record{testkit.Must(protocol.NewRecord(event, seq))})...)
			}
			for _, r := range append(out, rs.close(1, "")...) {
				key := fmt.Sprint(r.RunID, "#", r.Seq)
				if earlier, ok := taken[key]; r.RunID == "" || r.Seq < 0 || ok && earlier != string(r.Payload) {
					t.Fatalf("seed %d: %s is both %s and %s", seed, key, earlier, r.Payload)
				}
				taken[key] = string(r.Payload)
			}
		}
	}
}

func TestReplayArguments(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ command, file, team, want string }{
		{"npx scenetest old.spec.md", "", "", "npx scenetest old.spec.md"},
		{"npx scenetest old.spec.md", "", "t", "npx scenetest old.spec.md --team t"},
		{"npx scenetest ./scenes/x old.spec.ts --devices", "a.spec.md", "", "npx scenetest --devices scenes/a.spec.md"},
		{"npm run e2e", "a.spec.md", "t", "npm run e2e -- scenes/a.spec.md --team t"},
		{"npm run e2e -- --devices", "", "t", "npm run e2e -- --devices --team t"},
	} {
		got := replayArgs(strings.Fields(c.command), "scenes", protocol.Command{File: c.file, Team: c.team})
		if filepath.ToSlash(strings.Join(got, " ")) != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
