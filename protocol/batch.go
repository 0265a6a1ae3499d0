package protocol

import (
	"bytes"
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

func (b *Batch) refuse(r Refusal) {
	if b.RefusedCount++; len(b.Refused) < maxRefusals {
		b.Refused = append(b.Refused, r)
	}
}

// ParseBody reads a JSON body that is one bare event, or a batch
// {"events":[{"seq":0,"payload":EVENT}]}. It fails if the body is neither, or
// is a bare event that passes a limit. The records point into data.
func ParseBody(data []byte) (b Batch, bare bool, err error) {
	s := scan(data)
	defer s.release()
	p := parser{scanner: s, batch: &b}
	if bare, err = p.top(); err == nil {
		err = s.end()
	}
	if err != nil {
		return Batch{}, false, err
	}
	return b, bare, nil
}

// A parser adds the events that it scans to a batch.
type parser struct {
	*scanner
	batch *Batch
	line  int
}

// An item is an object that is an event itself, or wraps one or a list of them.
type item struct {
	own, wrapped       shape
	text, payload, seq []byte
	listed             bool // its "events" were added to the batch
}

// top adds the one event or the list of events in an outermost object.
func (p *parser) top() (single bool, err error) {
	before := *p.batch
	it, err := p.item(true)
	if _, shapeErr := it.own.check(); err == nil && it.listed && shapeErr != nil {
		return false, nil
	}
	*p.batch = before // an event may have a field called "events"
	if err != nil {
		return false, err
	}
	return true, p.add(&it)
}

// list adds each item of an array, or its refusal.
func (p *parser) list() error {
	index := -1
	return p.elements(func() error {
		index++
		refusal := errNotObject
		if p.dec.PeekKind() == '{' {
			it, err := p.item(false)
			if err != nil {
				return err
			}
			refusal = p.add(&it)
		} else if _, err := p.value(); err != nil {
			return err
		}
		if refusal != nil {
			p.batch.refuse(Refusal{Line: p.line, Index: new(index), Error: refusal.Error()})
		}
		return nil
	})
}

// item scans one object in a single pass.
func (p *parser) item(outermost bool) (it item, err error) {
	before := *p.batch
	it.text, err = p.object(func(name, _ []byte) (err error) {
		switch {
		case string(name) == "seq":
			it.seq, err = p.value()
		case string(name) == "payload" && p.dec.PeekKind() == '{':
			it.wrapped = shape{}
			it.payload, err = p.object(func(name, _ []byte) error { return it.wrapped.take(p.scanner, name) })
		case string(name) == "events" && outermost && p.dec.PeekKind() == '[':
			*p.batch, it.listed = before, true
			err = p.list()
		default:
			err = it.own.take(p.scanner, name)
		}
		return err
	})
	return it, err
}

// object walks an object and returns its text.
func (p *parser) object(visit func(name, quoted []byte) error) ([]byte, error) {
	from := p.offset()
	if err := p.members(visit); err != nil {
		return nil, err
	}
	text := p.data[from:p.offset():p.offset()]
	return text[bytes.IndexByte(text, '{'):], nil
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
	if n := len(p.batch.Records); n > 0 {
		likelyRun = p.batch.Records[n-1].RunID
	}
	r, err := sh.record(event, seq, likelyRun)
	if err == nil {
		p.batch.Records = append(p.batch.Records, r)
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
