package protocol

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// fields reads the members of one JSON object by name. It keeps the first
// error, and a getter that fails returns the zero value.
type fields struct {
	members []member
	err     error
}

type member struct{ name, quoted, value []byte }

var fieldsPool = sync.Pool{New: func() any { return new(fields) }}

func readFields(data []byte) *fields {
	f := fieldsPool.Get().(*fields)
	s := scan(data)
	defer s.release()
	f.err = s.members(func(name, quoted []byte) error {
		if len(name) != len(quoted)-2 { // unescaped into the scanner's scratch
			name = bytes.Clone(name)
		}
		value, err := s.value()
		f.members = append(f.members, member{name, quoted, value})
		return err
	})
	if f.err == nil {
		f.err = s.end()
	}
	return f
}

func (f *fields) release() {
	clear(f.members)
	f.members = f.members[:0]
	fieldsPool.Put(f)
}

// get returns the value of the last member called name, or nil.
func (f *fields) get(name string) []byte {
	for i := len(f.members) - 1; i >= 0; i-- {
		if string(f.members[i].name) == name {
			return f.members[i].value
		}
	}
	return nil
}

func (f *fields) fail(name, want string) {
	if f.err == nil {
		f.err = fmt.Errorf("%.80q must be %s", name, want)
	}
}

func (f *fields) text(name string) string {
	v := f.get(name)
	if !isString(v) {
		f.fail(name, "a string")
		return ""
	}
	return unquote(v)
}

func (f *fields) optionalText(name string) string {
	if f.get(name) == nil {
		return ""
	}
	return f.text(name)
}

func (f *fields) number(name string) float64 {
	n, ok := finite(f.get(name))
	if !ok {
		f.fail(name, "a finite number")
	}
	return n
}

// looseNumber returns nil, and no error, for anything but a finite number.
func (f *fields) looseNumber(name string) *float64 {
	if n, ok := finite(f.get(name)); ok {
		return new(n)
	}
	return nil
}

func (f *fields) boolean(name string) bool {
	v := string(f.get(name))
	if v != "true" && v != "false" {
		f.fail(name, "true or false")
	}
	return v == "true"
}

func (f *fields) texts(name string) []string {
	list := []string{}
	s := scan(f.get(name))
	defer s.release()
	err := s.elements(func() error {
		v, err := s.value()
		if err != nil || !isString(v) {
			return errNotArray
		}
		list = append(list, unquote(v))
		return nil
	})
	if err != nil {
		f.fail(name, "an array of strings")
	}
	return list
}

func (f *fields) object(name string, read func(*fields)) {
	inner := readFields(f.get(name))
	defer inner.release()
	if inner.err != nil {
		f.fail(name, "an object")
		return
	}
	if read(inner); inner.err != nil && f.err == nil {
		f.err = fmt.Errorf("%s: %w", name, inner.err)
	}
}

// textMap reads an object whose values are all strings.
func (f *fields) textMap() map[string]string {
	texts, seen := map[string]string{}, map[string]bool{}
	for _, m := range slices.Backward(f.members) {
		name := unquote(m.quoted)
		identity := name
		if strings.ContainsRune(name, utf8.RuneError) { // lone surrogates stay distinct in JavaScript
			identity = string(m.quoted)
		}
		switch {
		case seen[identity]:
		case isString(m.value):
			texts[name] = unquote(m.value)
		default:
			f.fail(name, "a string")
		}
		seen[identity] = true
	}
	return texts
}
