package protocol

import (
	"bytes"
	"errors"
	"io"
)

// Lines parses JSON Lines, piece by piece. A line holds a bare event, a
// {"seq","payload"} item, a batch, or an array of any of the first two. A value
// may be pretty-printed over several lines. A bad line is refused by its
// number, and parsing goes on with the next. The zero value is ready to use.
type Lines struct {
	line int // lines consumed so far
	// alone counts the bytes ahead that a failed value has been scanned over.
	// Their lines are read one by one, which keeps the work linear.
	alone int
}

// Parse reads what it can of data and returns how many bytes that took. Unless
// last is true it stops before an unfinished value, which the caller must
// present again with what follows it. The records point into data.
func (l *Lines) Parse(data []byte, last bool) (b Batch, used int) {
	if !last {
		data = data[:bytes.LastIndexByte(data, '\n')+1]
	}
	p := parser{scanner: scan(nil), batch: &b}
	defer p.release()
	for {
		used += l.consume(data[used : len(data)-len(bytes.TrimLeft(data[used:], jsonSpace))])
		rest := data[used:]
		if len(rest) == 0 {
			return b, used
		}
		if l.alone > 0 {
			rest = firstLine(rest)
		}
		p.reset(rest)
		p.line = l.line + 1
		err := p.outermost()
		var refused *refusedError
		switch {
		case err == nil || errors.As(err, &refused):
			rest = rest[:p.offset()]
		case errors.Is(err, io.ErrUnexpectedEOF) && !last && l.alone == 0:
			return b, used
		default:
			l.alone = max(l.alone, p.offset(), syntaxOffset(err))
			rest = firstLine(rest)
		}
		if err != nil {
			b.refuse(Refusal{Line: p.line, Error: err.Error()})
		}
		used += l.consume(rest)
	}
}

// outermost adds the events in one value, or none if its syntax is broken.
func (p *parser) outermost() error {
	if p.dec.PeekKind() != '[' {
		single, err := p.top()
		if single && err != nil {
			return &refusedError{err}
		}
		return err
	}
	before := *p.batch
	err := p.list()
	if err != nil {
		*p.batch = before
	}
	return err
}

// A refusedError is about a value whose syntax is sound, so its end is known.
type refusedError struct{ error }

func (l *Lines) consume(text []byte) int {
	l.line += bytes.Count(text, []byte{'\n'})
	l.alone = max(l.alone-len(text), 0)
	return len(text)
}

func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte{'\n'})
	return line
}
