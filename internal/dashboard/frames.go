package dashboard

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/protocol"
)

// The frames are described in docs/dashboard.md, and typed for the page in web/frames.js.
const (
	kindOpen     = "open"
	kindChannel  = "channel"
	kindWatchers = "watchers"
	kindRun      = "run"
	kindScene    = "scene"
	kindRows     = "rows"

	reasonNotFound = "not_found"
	reasonTooLarge = "too_large"
)

// outside is the number of what happened in no scene. Scenes count from 1.
const outside = 0

// A request says which run and scene a tab wants, in place of its last.
type request struct {
	Kind  string `json:"kind"`
	Run   string `json:"run"`
	Scene *int   `json:"scene"`
}

type channelFrame struct {
	Kind string `json:"kind"`
	board.Page
	Box   protocol.Owner `json:"box,omitzero"`
	Teams []string       `json:"teams"`
	// Stalled is why the rest may be out of date.
	Stalled string `json:"stalled,omitzero"`
}

type watchersFrame struct {
	Kind string `json:"kind"`
	fanout.Headcount
}

type problemFrame struct {
	Kind    string  `json:"kind"`
	ID      string  `json:"id"`
	Problem problem `json:"problem"`
}

// A problem is why a run cannot be shown.
type problem struct {
	Reason string `json:"reason"`
	Error  string `json:"error"`
}

type runFrame struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
	runstate.Summary
	Flaky  int              `json:"flaky"`
	Counts protocol.Summary `json:"counts"`
	// Began is on the store's clock; First and Last are on the producer's.
	Began int64   `json:"began"`
	First float64 `json:"first"`
	Last  float64 `json:"last"`
	// Scenes counts those that have appeared, and Suggested is the one to open.
	Scenes    int            `json:"scenes"`
	Suggested *int           `json:"suggested,omitzero"`
	Swarm     bool           `json:"swarm,omitzero"`
	Gaps      []runstate.Gap `json:"gaps,omitempty"`
	Unknown   map[string]int `json:"unknown,omitempty"`
	Invalid   int            `json:"invalid,omitzero"`
}

type sceneRow struct {
	I        int             `json:"i"`
	Key      runstate.Key    `json:"key"`
	Name     string          `json:"name"`
	File     string          `json:"file"`
	Team     string          `json:"team,omitzero"`
	Status   runstate.Status `json:"status"`
	Flaky    bool            `json:"flaky,omitzero"`
	Duration float64         `json:"duration"`
	Steps    int             `json:"steps"`
	// Excerpt is the start of what went wrong.
	Excerpt string `json:"excerpt,omitzero"`
}

type sceneFrame struct {
	Kind string `json:"kind"`
	sceneRow
	Start    float64           `json:"start"`
	Actors   []string          `json:"actors"`
	Tags     map[string]string `json:"tags,omitempty"`
	Reported string            `json:"reported,omitzero"`
	Error    string            `json:"error,omitzero"`
	// Failures and FailedActions are the first few, of FailedSteps in all.
	Failures      []runstate.Assertion `json:"failures"`
	FailedActions []runstate.Action    `json:"failedActions"`
	FailedSteps   int                  `json:"failedSteps"`
	History       []board.SceneResult  `json:"history"`
}

type actionRow struct {
	I int `json:"i"`
	runstate.Action
}

type assertionRow struct {
	I int `json:"i"`
	runstate.Assertion
}

type warningRow struct {
	I int `json:"i"`
	runstate.Warning
}

// Equal state must give equal bytes, or a tab would be sent it again.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func encode(v any) []byte {
	data, _ := json.Marshal(v, encoding) // a fold's numbers are finite, and nothing else can fail
	return data
}
