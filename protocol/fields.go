package protocol

import (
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

// readFields returns the members of data, which the caller must release.
func readFields(data []byte) *fields {
	object, err := wholeObject(data)
	if err != nil {
		return &fields{err: err}
	}
	return splitFields(object)
}

// splitFields is readFields for an object whose syntax has been checked.
func splitFields(object []byte) *fields {
	f, w := fieldsPool.Get().(*fields), walker{data: object}
	for w.enter(); w.more(); {
		name, quoted := w.name()
		f.members = append(f.members, member{name, quoted, w.value()})
	}
	return f
}

func (f *fields) release() {
	clear(f.members)
	f.members, f.err = f.members[:0], nil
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
	list, w := []string{}, walker{data: f.get(name)}
	ok := len(w.data) > 0 && w.data[w.enter()] == '['
	for ok && w.more() {
		v := w.value()
		if ok = isString(v); ok {
			list = append(list, unquote(v))
		}
	}
	if !ok {
		f.fail(name, "an array of strings")
	}
	return list
}

func (f *fields) object(name string, read func(*fields)) {
	v := f.get(name)
	if len(v) == 0 || v[0] != '{' {
		f.fail(name, "an object")
		return
	}
	inner := splitFields(v)
	defer inner.release()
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
