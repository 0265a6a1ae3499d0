package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/protocol"
)

// A format is a way to put blocks on the wire. Its value is its slot in a block.
type format int

const (
	sse format = iota
	sseGzip
	websocketText
)

var encoders = [...]func(*fanout.Block) []byte{sse: encodeSSE, sseGzip: encodeGzip, websocketText: encodeWebSocket}

// block returns b's bytes, which all viewers of this format share.
func (f format) block(b *fanout.Block) []byte { return b.Encoded(int(f), encoders[f]) }

// frame returns the bytes of one frame that is not events.
func (f format) frame(kind string, frame []byte) []byte {
	if f == websocketText {
		return append(appendFrameHeader(nil, opText, len(frame)), frame...)
	}
	if kind == "" {
		return f.text(fmt.Appendf(nil, "data: %s\n\n", frame))
	}
	return f.text(fmt.Appendf(nil, "event: %s\ndata: %s\n\n", kind, frame))
}

// text returns the bytes of a piece of an SSE stream.
func (f format) text(p []byte) []byte {
	if f == sseGzip {
		return storedBlocks(p)
	}
	return p
}

// perEvent is room for an event's id and punctuation in either format.
const perEvent = 40

func encodeSSE(b *fanout.Block) []byte {
	if b.Kind == protocol.KindReset { // the empty id makes EventSource forget its cursor
		return append([]byte("id:\n"), sse.frame(b.Kind, b.Frame)...)
	}
	if b.Kind != protocol.KindEvents {
		return sse.frame(b.Kind, b.Frame)
	}
	out := make([]byte, 0, b.Size+b.Count*perEvent)
	for cursor, payload := range b.Events() {
		out = append(append(out, "id: "...), cursor...)
		out = append(append(append(out, "\ndata: "...), payload...), "\n\n"...)
	}
	return out
}

const (
	opText  = 1
	opClose = 8
	// messageBytes is where a block is split into another message. Many clients
	// read at most 32 KiB by default, so only a large event should pass that.
	messageBytes = 30 << 10
)

func appendFrameHeader(out []byte, opcode byte, size int) []byte {
	out = append(out, 0x80|opcode)
	switch {
	case size < 126:
		return append(out, byte(size))
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(out, 126), uint16(size))
	}
	return binary.BigEndian.AppendUint64(append(out, 127), uint64(size))
}

func encodeWebSocket(b *fanout.Block) []byte {
	if b.Kind != protocol.KindEvents {
		return websocketText.frame(b.Kind, b.Frame)
	}
	// The header's size is known only at a message's end; nearly always it is this.
	const usualHeader = "...."
	out, start := make([]byte, 0, b.Size+b.Count*perEvent+64), 0
	finish := func() {
		out = append(out[:len(out)-1], "]}"...)
		header := appendFrameHeader(make([]byte, 0, 10), opText, len(out)-start-len(usualHeader))
		out = slices.Replace(out, start, start+len(usualHeader), header...)
		start = len(out)
	}
	for cursor, payload := range b.Events() {
		if len(out) > start && len(out)-start+len(payload) > messageBytes {
			finish()
		}
		if len(out) == start {
			out = append(out, usualHeader+`{"kind":"events","events":[`...)
		}
		out = append(append(out, `{"id":"`...), cursor...)
		out = append(append(append(out, `","payload":`...), payload...), "},"...)
	}
	finish()
	return out
}

// A gzip stream is this header and then deflate blocks that refer to nothing
// before them and end on a byte, so any viewer can take any of them in any order.
var gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}

// Compressing costs more than it saves for a lone event, or for a small block
// that few will read.
const (
	leastCompressed = 512
	leastSaved      = 32 << 10 // the block's size times its audience
)

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, 5) // fails only for a level out of range
	return w
}}

func encodeGzip(b *fanout.Block) []byte {
	text := b.Encoded(int(sse), encodeSSE)
	if len(text) < leastCompressed || len(text)*b.Audience < leastSaved {
		return storedBlocks(text)
	}
	var out bytes.Buffer
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(&out)
	_, _ = w.Write(text) // a bytes.Buffer does not fail
	_ = w.Flush()
	return out.Bytes()
}

// storedBlocks wraps text in deflate blocks that are not compressed. The empty
// block at the end is what makes some decoders hand over what they hold.
func storedBlocks(text []byte) []byte {
	out := make([]byte, 0, len(text)+16)
	add := func(p []byte) {
		out = binary.LittleEndian.AppendUint16(append(out, 0), uint16(len(p)))
		out = append(binary.LittleEndian.AppendUint16(out, ^uint16(len(p))), p...)
	}
	for p := range slices.Chunk(text, math.MaxUint16) {
		add(p)
	}
	add(nil)
	return out
}
