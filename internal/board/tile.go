package board

import (
	"encoding/json/jsontext"
	"slices"

	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/protocol"
)

// recentRuns is the length of a tile's strip of verdicts.
const recentRuns = 10

// A Tile is a channel at a glance. One that has a box and no run yet has no Status or Run.
type Tile struct {
	Channel string `json:"channel"`
	// Status, Pct, Failing and Flaky are the latest run's.
	Status  runstate.Status `json:"status,omitzero"`
	Pct     int             `json:"pct"`
	Failing int             `json:"failing"`
	Flaky   int             `json:"flaky"`
	// Updated is the latest run's MTime, or else when the box came.
	Updated int64 `json:"updated"`
	Run     *Run  `json:"run,omitzero"`
	// Commit is the verdict on the latest run's revision, if that is known.
	Commit *Commit `json:"commit,omitzero"`
	// Runs counts the channel's runs, and Recent lists the latest, newest first.
	Runs   int       `json:"runs"`
	Recent []Verdict `json:"recent"`
	// Connected is true while a box takes commands.
	Connected bool           `json:"connected"`
	Box       protocol.Owner `json:"box,omitzero"`
}

// A Verdict is a run and its status.
type Verdict struct {
	ID     string          `json:"id"`
	Status runstate.Status `json:"status"`
}

type encodedTile struct {
	Tile
	// progress is the latest run's run:progress, if there is a run.
	json, progress jsontext.Value
}

func (c *channel) currentTile() *encodedTile {
	if c.tile != nil {
		return c.tile
	}
	h := c.mirrored()
	t := Tile{Channel: c.name, Runs: h.Len(), Connected: c.owner.Connected}
	if c.owner.Claim != "" {
		t.Box, t.Updated = c.owner, c.owner.Since.UnixMilli()
	}
	if h.Len() > 0 {
		run := h.At(0)
		t.Status, t.Pct, t.Failing, t.Flaky, t.Updated = run.Status, run.Pct, run.Failing, run.Flaky, run.MTime
		t.Run, t.Commit = &run, h.Commit(run.Revision)
	}
	for _, run := range h.runs[:min(h.Len(), recentRuns)] {
		t.Recent = append(t.Recent, Verdict{run.ID, run.Status})
	}
	encoded, _ := protocol.Marshal(t) // it holds nothing that JSON lacks
	if c.tile = (&encodedTile{Tile: t, json: encoded}); t.Run != nil {
		c.tile.progress = c.progress(*t.Run)
	}
	return c.tile
}

// Tile returns a channel's tile, which is empty for an unused channel.
func (b *Board) Tile(channel string) Tile {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.channels[channel]; c != nil {
		return c.currentTile().Tile
	}
	return Tile{Channel: channel}
}

// Tiles returns, as JSON, up to limit tiles of the wanted channels whose names
// follow after, in order of name. If there are more, next is the last name.
func (b *Board) Tiles(wanted func(channel string) bool, after string, limit int) (tiles []jsontext.Value, next string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	names := b.sortedNames()
	start, found := slices.BinarySearch(names, after)
	if found {
		start++
	}
	for _, name := range names[start:] {
		if c := b.channels[name]; c.shown() && wanted(name) {
			if len(tiles) == limit {
				return tiles, next
			}
			tiles, next = append(tiles, c.currentTile().json), name
		}
	}
	return tiles, ""
}
