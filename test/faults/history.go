// Package faults breaks a cluster of real processes while producers, boxes,
// viewers and command senders use it, and checks what they saw against what they
// were told. The suite has the build tag "faults"; see docs/reliability.md.
package faults

import (
	"hash/maphash"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// A History is all that the clients of one channel did and saw.
type History struct {
	// Producers holds each producer's batches, in the order in which it sent them.
	Producers [][]Batch
	// Log is the channel as a new viewer reads it once the faults are over.
	Log []testkit.Message
	// Viewers holds the [Digest] of each message that each viewer got.
	Viewers  [][]uint64
	Commands []Command
}

// A Batch is the events From up to but not including To of a run, as
// [testkit.Event] makes them.
type Batch struct {
	Run      string
	From, To int
	Numbered bool
	Answer   Answer
}

// An Answer is what a producer knows of a batch.
type Answer int

// The answers.
const (
	// Unanswered events may be stored or not, and late.
	Unanswered Answer = iota
	// Pending events keep their order, but may have died with their relay.
	Pending
	// Owed events were pending on a relay that lived to store later ones.
	Owed
	Confirmed
)

// A Command is one that was sent, and what reached the CLI before the next was.
type Command struct {
	Type    string
	Outcome protocol.Outcome
	Acted   []string
}

var digestSeed = maphash.MakeSeed()

// Digest stands for a message's kind, id and payload.
func Digest(m testkit.Message) uint64 { return maphash.Comparable(digestSeed, m) }
