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
func (l *Lines) Parse(data []byte, last bool) (_ Batch, used int) {
	if !last {
		data = data[:bytes.LastIndexByte(data, '\n')+1]
	}
	var p parser
	for {
		used += l.consume(data[used : len(data)-len(bytes.TrimLeft(data[used:], jsonSpace))])
		rest := data[used:]
		if len(rest) == 0 {
			return p.Batch, used
		}
		if l.alone > 0 {
			rest = firstLine(rest)
		}
		value, end, err := firstValue(rest)
		p.walker, p.line = walker{data: value}, l.line+1
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) && !last && l.alone == 0:
			return p.Batch, used
		case err != nil:
			l.alone, value = max(l.alone, end), firstLine(rest)
		case value[0] == '[':
			p.list()
		case value[0] == '{':
			_, err = p.top()
		default:
			err, value = errNotObject, firstLine(rest)
		}
		if err != nil {
			p.refuse(p.line, -1, err)
		}
		used += l.consume(value)
	}
}

func (l *Lines) consume(text []byte) int {
	l.line += bytes.Count(text, []byte{'\n'})
	l.alone = max(l.alone-len(text), 0)
	return len(text)
}

func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte{'\n'})
	return line
}
