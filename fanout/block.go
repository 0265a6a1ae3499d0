package fanout

import (
	"bytes"
	"encoding/json/v2"
	"iter"
	"strconv"
	"sync"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// blockBytes is where merging stops. It bounds what a stalled viewer pins.
	blockBytes = 256 << 10
	// Encodings is how many encodings a block can keep.
	Encodings = 4
)

// A Block is what a viewer gets in one step: consecutive events of one run, or
// one other frame. All of a hub's viewers share it, so it must not be modified.
type Block struct {
	// Kind is protocol.KindEvents, or the kind of Frame.
	Kind string
	// Frame is the JSON of a reset, a cut or a notice.
	Frame []byte
	// Run is the run that the events belong to.
	Run string
	// Size is the length of the events' text, with one byte more for each, and
	// Count is their number.
	Size, Count int
	// Audience is how many viewers the channel had when the block was made.
	Audience int

	envelopes []*Envelope
	skip      int // events of the first envelope that are left out
	encodings [Encodings]struct {
		once  sync.Once
		bytes []byte
	}
}

func signalBlock(kind, reason string) *Block {
	frame, _ := json.Marshal(protocol.Signal{Kind: kind, Reason: reason}) // plain words always encode
	return &Block{Kind: kind, Frame: frame}
}

// makeBlocks merges envelopes that follow each other in one run.
func makeBlocks(envelopes []*Envelope, audience int) (blocks []*Block) {
	var b *Block
	for _, e := range envelopes {
		if b == nil || b.Run != e.Run || b.last().Link != e.Prev || b.Size+len(e.Lines) > blockBytes {
			b = &Block{Kind: protocol.KindEvents, Run: e.Run, Audience: audience}
			blocks = append(blocks, b)
		}
		b.envelopes = append(b.envelopes, e)
		b.Size += len(e.Lines)
		b.Count += bytes.Count(e.Lines, newline)
	}
	return blocks
}

func (b *Block) from() Link      { return b.envelopes[0].Prev }
func (b *Block) last() *Envelope { return b.envelopes[len(b.envelopes)-1] }

// Events yields each event's cursor and payload. A cursor needs no escaping in
// JSON or in a URL, and its bytes are valid only until the next event.
func (b *Block) Events() iter.Seq2[[]byte, []byte] {
	return func(yield func(cursor, payload []byte) bool) {
		buf, skip := make([]byte, 0, 40), b.skip
		for _, e := range b.envelopes {
			link, _ := e.Link.AppendText(buf)
			for seen, rest := 1, e.Lines; len(rest) > 0; seen++ {
				var payload []byte
				payload, rest, _ = bytes.Cut(rest, newline)
				cursor := link
				if len(rest) > 0 {
					cursor = strconv.AppendInt(append(link, '.'), int64(seen), 10)
				}
				if seen > skip && !yield(cursor, payload) {
					return
				}
			}
			skip = 0
		}
	}
}

// Encoded returns encode(b), computed once for all viewers that pass the same
// slot. Slots are below Encodings, and a program gives each one meaning.
func (b *Block) Encoded(slot int, encode func(*Block) []byte) []byte {
	e := &b.encodings[slot]
	e.once.Do(func() { e.bytes = encode(b) })
	return e.bytes
}
