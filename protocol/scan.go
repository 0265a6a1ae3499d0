package protocol

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotObject = errors.New("not a JSON object")
	errNotArray  = errors.New("not a JSON array")
	errTrailing  = errors.New("text follows the JSON value")

	// likeJavaScript accepts what JSON.parse accepts.
	likeJavaScript = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// A scanner walks JSON in place: every slice it yields points into its input.
type scanner struct {
	dec  jsontext.Decoder
	src  bytes.Buffer
	data []byte
	name []byte // scratch for a name that has escapes
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func scan(data []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(data)
	return s
}

func (s *scanner) reset(data []byte) {
	// The decoder reads a bytes.Buffer without copying it.
	s.data, s.src = data, *bytes.NewBuffer(data[:len(data):len(data)])
	s.dec.Reset(&s.src, likeJavaScript...)
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

func (s *scanner) offset() int { return int(s.dec.InputOffset()) }

// value consumes the next value and returns its text.
func (s *scanner) value() ([]byte, error) {
	v, err := s.dec.ReadValue()
	if err != nil {
		return nil, err
	}
	end := s.offset()
	return s.data[end-len(v) : end : end], nil
}

// open consumes the token that starts an object or an array.
func (s *scanner) open(kind jsontext.Kind, mismatch error) error {
	tok, err := s.dec.ReadToken()
	if errors.Is(err, io.EOF) || err == nil && tok.Kind() != kind {
		return mismatch
	}
	return err
}

// members walks an object. Each call of visit must consume one value, after
// which name is no longer valid; quoted is the name as it was written.
func (s *scanner) members(visit func(name, quoted []byte) error) error {
	err := s.open('{', errNotObject)
	for err == nil && s.dec.PeekKind() != '}' {
		var quoted []byte
		if quoted, err = s.value(); err != nil {
			return err
		}
		name := quoted[1 : len(quoted)-1]
		if bytes.IndexByte(name, '\\') >= 0 {
			s.name, _ = jsontext.AppendUnquote(s.name[:0], quoted)
			name = s.name
		}
		err = visit(name, quoted)
	}
	if err == nil {
		_, err = s.dec.ReadToken()
	}
	return err
}

// elements walks an array. Each call of visit must consume one value.
func (s *scanner) elements(visit func() error) error {
	err := s.open('[', errNotArray)
	for err == nil && s.dec.PeekKind() != ']' {
		err = visit()
	}
	if err == nil {
		_, err = s.dec.ReadToken()
	}
	return err
}

// end checks that only white space is left.
func (s *scanner) end() error {
	if len(trimSpace(s.data[s.offset():])) > 0 {
		return errTrailing
	}
	return nil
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
	f, _ := strconv.ParseFloat(string(v), 64)
	return f, !math.IsInf(f, 0)
}

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // broken UTF-8 is replaced
	return dst
}

// syntaxOffset is how far into its input a scan got before it failed with err.
func syntaxOffset(err error) int {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return int(syntax.ByteOffset)
	}
	return 0
}
