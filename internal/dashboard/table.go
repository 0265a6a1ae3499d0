package dashboard

import (
	"fmt"

	"github.com/scenerelay/scenerelay/internal/runstate"
)

const (
	// pageBytes is where a frame of rows ends. It bounds what a stalled tab pins,
	// and how long a browser is busy with one frame.
	pageBytes = 128 << 10
	// sharedBytes bounds the encoded frames that a fold keeps.
	sharedBytes = 16 << 20
)

// A table is a list that only grows, and whose rows may change.
type table struct {
	name           string
	epoch, version int
	size           int
	// changed is the table's version at a row's last change.
	changed func(i int) int
	// urgent rows go first.
	urgent func(i int) bool
	row    func(i int) any
}

// A place is how much of a table a tab has. It gets the rows that changed after
// version since in two rounds, the urgent and then the rest. What changes
// meanwhile is newer than version began, which is the next since.
type place struct {
	epoch, since int
	// These are zero between passes.
	round, began, next int
}

// page returns the next rows for a tab at p, or nil if it has them all, and its place after those.
func (t table) page(p place) ([]byte, place) {
	fresh := p.epoch != t.epoch
	if fresh {
		p = place{epoch: t.epoch, since: -1}
	}
	if p.round == 0 {
		p.round, p.began = 1, t.version
	}
	var rows []byte
	for p.round <= 2 && len(rows) < pageBytes {
		if p.next >= t.size {
			p.round, p.next = p.round+1, 0
			continue
		}
		if t.changed(p.next) > p.since && t.urgent(p.next) == (p.round == 1) {
			rows = append(append(rows, ','), encode(t.row(p.next))...)
		}
		p.next++
	}
	if p.round > 2 {
		p = place{epoch: p.epoch, since: p.began}
	}
	if rows == nil && !fresh {
		return nil, p
	}
	return fmt.Appendf(nil, `{"kind":%q,"table":%q,"total":%d,"rows":[%s]}`, kindRows, t.name, t.size, rows[min(1, len(rows)):]), p
}

// done reports whether a tab at p has all of t.
func (t table) done(p place) bool { return p == place{epoch: t.epoch, since: t.version} }

func (f *fold) scenesTable() table {
	run := f.state.Run
	activity := func(i int) *runstate.Activity {
		if i == outside {
			return &run.Outside
		}
		return &run.Scenes[i-1].Activity
	}
	return table{"scenes", f.scenesEpoch, run.Version, len(run.Scenes) + 1,
		func(i int) int { return activity(i).Version },
		func(i int) bool { return f.verdict(f.scene(i)) == runstate.Failed },
		func(i int) any { return f.sceneRow(f.scene(i)) }}
}

// stepTables returns a scene's tables. Assertions and warnings never change, so
// their number serves as their version.
func (f *fold) stepTables(s *runstate.Scene) [3]table {
	appended := func(i int) int { return i + 1 }
	return [...]table{
		{"actions", f.stepsEpoch, s.Version, len(s.Actions),
			func(i int) int { return s.Actions[i].Version },
			func(i int) bool { return s.Actions[i].Error != "" },
			func(i int) any { return actionRow{i, s.Actions[i]} }},
		{"assertions", f.stepsEpoch, len(s.Assertions), len(s.Assertions), appended,
			func(i int) bool { return !s.Assertions[i].Result },
			func(i int) any { return assertionRow{i, s.Assertions[i]} }},
		{"warnings", f.stepsEpoch, len(s.Warnings), len(s.Warnings), appended,
			func(int) bool { return false },
			func(i int) any { return warningRow{i, s.Warnings[i]} }},
	}
}

// sharedFrames holds what has been encoded since a fold last changed. Tabs that
// keep up, and tabs that join together, are at the same places and so share them.
type sharedFrames struct {
	frames map[frameKey]sharedFrame
	bytes  int
}

type frameKey struct {
	name  string // a kind of frame, or a table
	scene int
	from  place
}

type sharedFrame struct {
	frame []byte
	to    place
}

func (s *sharedFrames) get(key frameKey, build func() ([]byte, place)) ([]byte, place) {
	shared, found := s.frames[key]
	if !found {
		shared.frame, shared.to = build()
		if s.frames == nil || s.bytes > sharedBytes {
			*s = sharedFrames{frames: map[frameKey]sharedFrame{}}
		}
		s.frames[key] = shared
		s.bytes += len(shared.frame)
	}
	return shared.frame, shared.to
}
