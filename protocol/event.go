package protocol

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
)

// The types of scenetest's events.
const (
	TypeRunStart    = "run:start"
	TypeSceneStart  = "scene:start"
	TypeActionStart = "action:start"
	TypeActionEnd   = "action:end"
	TypeAssertion   = "assertion"
	TypeWarning     = "warning"
	TypeSceneEnd    = "scene:end"
	TypeRunProgress = "run:progress"
	TypeRunPaused   = "run:paused"
	TypeRunResumed  = "run:resumed"
	TypeRunEnd      = "run:end"
)

// An Event is one of this package's event or fact structs, held by value.
// Numbers are float64, as they are for the producer; times are milliseconds.
type Event interface {
	// Type is the event's "type" on the wire.
	Type() string
	// Meta returns the fields that every event has.
	Meta() Header
}

// Header holds the fields that every event has.
type Header struct {
	Timestamp float64 `json:"timestamp"`
	RunID     string  `json:"runId"`
}

// Meta returns h.
func (h Header) Meta() Header { return h }

// Origin says which scene an action, assertion or warning came from. Producers
// may leave it out, and a value of the wrong type reads as absent.
type Origin struct {
	Scene     string   `json:"scene,omitzero"`
	TeamIndex *float64 `json:"teamIndex,omitzero"`
}

// Team is the set of actors that plays a scene.
type Team struct {
	Name string            `json:"name,omitzero"`
	Tags map[string]string `json:"tags,omitzero"`
}

// RunStart opens a run. Consumers reset their live state.
type RunStart struct {
	Header
	SceneCount float64 `json:"sceneCount"`
}

// SceneStart opens a scene.
type SceneStart struct {
	Header
	Name      string   `json:"name"`
	File      string   `json:"file"`
	Actors    []string `json:"actors"`
	TeamIndex float64  `json:"teamIndex"`
	Team      Team     `json:"team"`
}

// ActionStart says that an actor began a step.
type ActionStart struct {
	Header
	Origin
	Actor  string `json:"actor"`
	Action string `json:"action"`
	Target string `json:"target,omitzero"`
}

// ActionEnd says that an actor finished a step.
type ActionEnd struct {
	Header
	Origin
	Actor    string  `json:"actor"`
	Action   string  `json:"action"`
	Target   string  `json:"target,omitzero"`
	Duration float64 `json:"duration"`
	Error    string  `json:"error,omitzero"`
}

// Assertion is the result of one check.
type Assertion struct {
	Header
	Origin
	Actor       string `json:"actor,omitzero"`
	Description string `json:"description"`
	Result      bool   `json:"result"`
}

// Warning reports something unexpected that does not fail a scene.
type Warning struct {
	Header
	Origin
	Actor    string `json:"actor"`
	Selector string `json:"selector"`
	Message  string `json:"message"`
}

// SceneEnd closes a scene. The CLI's statuses are "completed", "failed" and
// "timeout"; a scene with a failed assertion is still "completed".
type SceneEnd struct {
	Header
	Name      string  `json:"name"`
	Status    string  `json:"status"`
	Duration  float64 `json:"duration"`
	Error     string  `json:"error,omitzero"`
	TeamIndex float64 `json:"teamIndex"`
	Team      Team    `json:"team"`
}

// RunProgress is a coarse rollup of a run.
type RunProgress struct {
	Header
	Pct     float64 `json:"pct"`
	Failing float64 `json:"failing"`
	Flaky   float64 `json:"flaky"`
}

// RunPaused says that a pause has taken hold.
type RunPaused struct{ Header }

// RunResumed says that a paused run goes on.
type RunResumed struct{ Header }

// RunEnd closes a run.
type RunEnd struct {
	Header
	Duration  float64 `json:"duration"`
	Summary   Summary `json:"summary"`
	Cancelled *bool   `json:"cancelled,omitzero"`
}

// Summary is the producer's own count of a run.
type Summary struct {
	Scenes        float64         `json:"scenes"`
	Completed     float64         `json:"completed"`
	Failed        float64         `json:"failed"`
	Assertions    AssertionCounts `json:"assertions"`
	Warnings      float64         `json:"warnings"`
	ConsoleErrors float64         `json:"consoleErrors"`
}

// AssertionCounts counts a run's assertions.
type AssertionCounts struct {
	Total  float64 `json:"total"`
	Passed float64 `json:"passed"`
	Failed float64 `json:"failed"`
}

func (RunStart) Type() string    { return TypeRunStart }
func (SceneStart) Type() string  { return TypeSceneStart }
func (ActionStart) Type() string { return TypeActionStart }
func (ActionEnd) Type() string   { return TypeActionEnd }
func (Assertion) Type() string   { return TypeAssertion }
func (Warning) Type() string     { return TypeWarning }
func (SceneEnd) Type() string    { return TypeSceneEnd }
func (RunProgress) Type() string { return TypeRunProgress }
func (RunPaused) Type() string   { return TypeRunPaused }
func (RunResumed) Type() string  { return TypeRunResumed }
func (RunEnd) Type() string      { return TypeRunEnd }

// EncodeEvent returns e as one line of JSON. It fails on a number that is not finite.
func EncodeEvent(e Event) ([]byte, error) {
	if e == nil {
		return nil, errors.New("no event to encode")
	}
	members, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Type(), err)
	}
	members[0] = ','
	return append(appendQuoted([]byte(`{"type":`), e.Type()), members...), nil
}
