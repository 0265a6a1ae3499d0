package protocol

// TypeOf returns the "type" of a shaped event, known or not, and "" for anything else.
func TypeOf(data []byte) string {
	var sh shape
	if sh.read(data) != nil || !isString(sh.typ) {
		return ""
	}
	return unquote(sh.typ)
}
