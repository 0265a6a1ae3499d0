package protocol

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"
)

var (
	errNotObject = errors.New("not a JSON object")
	errTrailing  = errors.New("text follows the JSON value")

	// likeJavaScript accepts what JSON.parse accepts.
	likeJavaScript = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// A validator is a decoder that reads a byte slice without copying it.
type validator struct {
	dec jsontext.Decoder
	src bytes.Buffer
}

var validators = sync.Pool{New: func() any { return new(validator) }}

// firstValue checks the syntax of the JSON value that data starts with. It
// returns that value, and how far into data it got even if it fails.
func firstValue(data []byte) (value []byte, end int, err error) {
	v := validators.Get().(*validator)
	defer validators.Put(v)
	v.src = *bytes.NewBuffer(data[:len(data):len(data)])
	v.dec.Reset(&v.src, likeJavaScript...)
	text, err := v.dec.ReadValue()
	size, end := len(text), int(v.dec.InputOffset())
	v.src = bytes.Buffer{} // the pool must not pin data
	v.dec.Reset(&v.src)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		end = int(syntax.ByteOffset)
	}
	return data[end-size : end : end], end, err
}

// wholeObject checks that data is one JSON object, and returns it trimmed.
func wholeObject(data []byte) ([]byte, error) {
	value, end, err := firstValue(data)
	switch {
	case errors.Is(err, io.EOF) || err == nil && value[0] != '{':
		return nil, errNotObject
	case err == nil && len(trimSpace(data[end:])) > 0:
		return nil, errTrailing
	}
	return value, err
}

// A walker steps through JSON whose syntax has been checked, which is faster than
// the decoder's own tokens. Every slice that it returns points into its data.
type walker struct {
	data []byte
	pos  int
	// deepest is the deepest nesting that value has passed over.
	deepest int
}

// peek returns the first byte of the next name, value or closing bracket.
func (w *walker) peek() byte {
	for ; ; w.pos++ {
		if c := w.data[w.pos]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
}

// enter steps into an object or an array, and returns where it starts.
func (w *walker) enter() int {
	w.peek()
	w.pos++
	return w.pos - 1
}

// more reports whether the entered object or array has more, and if not steps out of it.
func (w *walker) more() bool {
	if c := w.peek(); c != '}' && c != ']' {
		return true
	}
	w.pos++
	return false
}

// since returns the text from an offset up to the walker's place.
func (w *walker) since(from int) []byte { return w.data[from:w.pos:w.pos] }

// name consumes a member's name, and returns its text and how it was written.
func (w *walker) name() (name, quoted []byte) {
	from := w.pos
	escaped := w.skipString()
	if quoted = w.since(from); escaped {
		return []byte(unquote(quoted)), quoted
	}
	return quoted[1 : len(quoted)-1], quoted
}

func (w *walker) skipString() (escaped bool) {
	data, i := w.data, w.pos+1
	for ; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
			escaped = true
		}
	}
	w.pos = i + 1
	return escaped
}

// value consumes a value inside an object or an array, or a whole one of those.
func (w *walker) value() []byte {
	w.peek()
	from := w.pos
	for depth := 0; ; w.peek() {
		switch w.data[w.pos] {
		case '"':
			w.skipString()
		case '{', '[':
			w.pos++
			depth++
			w.deepest = max(w.deepest, depth)
		case '}', ']':
			w.pos++
			depth--
		default:
			for c := w.data[w.pos]; c > ' ' && c != ',' && c != '}' && c != ']'; c = w.data[w.pos] {
				w.pos++
			}
		}
		if depth == 0 {
			return w.since(from)
		}
	}
}

const jsonSpace = " \t\r\n"

func trimSpace(b []byte) []byte { return bytes.Trim(b, jsonSpace) }

func isString(v []byte) bool { return len(v) > 0 && v[0] == '"' }

// unquote returns the text of a valid JSON string. Broken UTF-8 and lone
// surrogates become U+FFFD.
func unquote(v []byte) string {
	if inner := v[1 : len(v)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		return string(inner)
	}
	text, _ := jsontext.AppendUnquote(nil, v)
	return string(text)
}

// equals reports whether v is a JSON string with the given ASCII text.
func equals(v []byte, text string) bool {
	if !isString(v) {
		return false
	}
	if bytes.IndexByte(v, '\\') >= 0 {
		return unquote(v) == text
	}
	return string(v[1:len(v)-1]) == text
}

// finite returns the number in a valid JSON value, if it is one that a float64 holds.
func finite(v []byte) (float64, bool) {
	if len(v) == 0 || v[0] != '-' && (v[0] < '0' || v[0] > '9') {
		return 0, false
	}
	if len(v) <= 15 && v[0] != '-' { // the quick way for a timestamp or a count, which is exact
		n, i := int64(0), 0
		for ; i < len(v) && v[i]-'0' <= 9; i++ {
			n = 10*n + int64(v[i]-'0')
		}
		if i == len(v) {
			return float64(n), true
		}
	}
	f, _ := strconv.ParseFloat(string(v), 64)
	return f, !math.IsInf(f, 0)
}

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // broken UTF-8 is replaced
	return dst
}
