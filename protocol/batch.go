package protocol

import (
	"errors"
	"fmt"
	"strconv"
)

// maxRefusals bounds the list in an answer; a body can hold millions of bad items.
const maxRefusals = 100

// maxSeq is the largest integer that JavaScript counts exactly.
const maxSeq = 1<<53 - 1

var errBadSeq = errors.New(`"seq" must be a whole number from 0`)

// A Refusal names one item of a body that is not an acceptable event.
type Refusal struct {
	// Line is the item's line, from 1, in a body of lines.
	Line int `json:"line,omitzero"`
	// Index is the item's place, from 0, in an "events" array.
	Index *int   `json:"index,omitzero"`
	Error string `json:"error"`
}

func (r Refusal) String() string {
	text := r.Error
	if r.Index != nil {
		text = fmt.Sprintf("event %d: %s", *r.Index, text)
	}
	if r.Line > 0 {
		text = fmt.Sprintf("line %d: %s", r.Line, text)
	}
	return text
}

// A Batch is what one body or frame holds.
type Batch struct {
	Records []Record
	// Refused names the first 100 of the RefusedCount items that were not accepted.
	Refused      []Refusal
	RefusedCount int
}

// refuse notes a bad item. index is -1 for one that is not in an array.
func (b *Batch) refuse(line, index int, err error) {
	if b.RefusedCount++; len(b.Refused) < maxRefusals {
		r := Refusal{Line: line, Error: err.Error()}
		if index >= 0 {
			r.Index = new(index)
		}
		b.Refused = append(b.Refused, r)
	}
}

// ParseBody reads a JSON body that is one bare event, or a batch
// {"events":[{"seq":0,"payload":EVENT}]}. It fails if the body is neither, or
// is a bare event that passes a limit. The records point into data.
func ParseBody(data []byte) (b Batch, bare bool, err error) {
	p, err := newParser(data)
	if err != nil {
		return Batch{}, false, err
	}
	if bare, err = p.top(); err != nil {
		return Batch{}, false, err
	}
	return p.Batch, bare, nil
}

// The CLI's batches, whose records are allocated at once.
const usualItemBytes, usualBatch = 150, 50

// A parser collects the events that it walks over.
type parser struct {
	walker
	Batch
	line int
}

// newParser returns a parser of data, which must be one object.
func newParser(data []byte) (p parser, err error) {
	if p.data, err = wholeObject(data); err == nil && len(p.data) > 2*usualItemBytes {
		p.Records = make([]Record, 0, min(len(p.data)/usualItemBytes, usualBatch))
	}
	return p, err
}

// An item is an object that is an event itself, or wraps one or a list of them.
type item struct {
	own, wrapped       shape
	text, payload, seq []byte
	kind               []byte // of a frame
	listed             bool   // its "events" were added to the batch
}

// top adds the one event or the list of events in an outermost object.
func (p *parser) top() (single bool, err error) {
	before := p.Batch
	it := p.item(true)
	if it.listed && !it.own.shaped() {
		return false, nil
	}
	p.Batch = before // an event may have a field called "events"
	return true, p.add(&it)
}

// list adds each item of an array, or its refusal.
func (p *parser) list() {
	p.enter()
	for index := 0; p.more(); index++ {
		err := errNotObject
		if p.peek() == '{' {
			it := p.item(false)
			err = p.add(&it)
		} else {
			p.value()
		}
		if err != nil {
			p.refuse(p.line, index, err)
		}
	}
}

// item reads one object in a single pass.
func (p *parser) item(outermost bool) (it item) {
	before, from := p.Batch, p.enter()
	for p.more() {
		switch name, _ := p.name(); {
		case string(name) == "seq":
			it.seq = p.value()
		case string(name) == "kind":
			it.kind = p.value()
		case string(name) == "payload" && p.peek() == '{':
			it.wrapped, it.payload = readShape(&p.walker)
		case string(name) == "events" && outermost && p.peek() == '[':
			p.Batch, it.listed = before, true
			p.list()
		default:
			it.own.take(&p.walker, name)
		}
	}
	it.text = p.since(from)
	return it
}

func (p *parser) add(it *item) error {
	sh, event, seq := &it.own, it.text, int64(NoSeq)
	if it.payload != nil && !isString(it.own.typ) {
		sh, event = &it.wrapped, it.payload
		if it.seq != nil && string(it.seq) != "null" {
			n, ok := finite(it.seq)
			if seq = int64(n); !ok || n < 0 || n > maxSeq || float64(seq) != n {
				return errBadSeq
			}
		}
	}
	likelyRun := ""
	if n := len(p.Records); n > 0 {
		likelyRun = p.Records[n-1].RunID
	}
	r, err := sh.record(event, seq, likelyRun)
	if err == nil {
		p.Records = append(p.Records, r)
	}
	return err
}

// AppendBatch appends records as {"kind":"events","events":[...]}, which serves
// both as an uplink frame and as a body for POST /events.
func AppendBatch(dst []byte, records []Record) []byte {
	dst = append(dst, `{"kind":"events","events":[`...)
	for i, r := range records {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '{')
		if r.Seq != NoSeq {
			dst = append(strconv.AppendInt(append(dst, `"seq":`...), r.Seq, 10), ',')
		}
		dst = append(append(append(dst, `"payload":`...), r.Payload...), '}')
	}
	return append(dst, "]}"...)
}
