package runstate

import "bytes"

// routine reports whether a shaped event is certainly an action or an assertion
// that held. Those are nine in ten events and cannot change a summary, and this
// costs a small part of decoding one. When in doubt it says no.
func routine(event []byte) bool {
	rest, action := bytes.CutPrefix(event, []byte(`{"type":"action:`))
	if !action {
		var assertion bool
		if rest, assertion = bytes.CutPrefix(event, []byte(`{"type":"assertion"`)); !assertion || bytes.Contains(rest, []byte("false")) {
			return false
		}
	}
	// A second "type" would win, however it is spelled. The search starts at the rarest letter.
	return !bytes.Contains(rest, []byte(`ype"`)) && !bytes.Contains(rest, []byte(`\u`))
}
