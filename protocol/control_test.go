package protocol_test

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/scenerelay/scenerelay/protocol"
)

// FuzzControl checks that any frame a box, relay or viewer accepts can be passed on.
func FuzzControl(f *testing.F) {
	for _, frame := range []string{
		`{"kind":"claim"}`, `{"kind":"claim","claim":"A","resume":true,"name":"ci","revision":"abc","teams":["é"],"clock":12.5}`,
		`{"kind":"command","id":"1","command":{"type":"run:replay","file":"a","team":"b"},"timeout":5000,"deadline":1e12}`,
		`{"kind":"result","id":"1","ok":false,"reason":"no_run","error":"no\nrun"}`, `{"kind":"ack","count":1,"refused":[{"index":0,"error":"x"}]}`,
		`{"id":[7],"type":"run:stop"}`, `{"file":"a","team":null}`,
	} {
		f.Add([]byte(frame))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if _, cmd, err := protocol.ParseCommandFrame(frame); err == nil {
			line, err := protocol.Marshal(protocol.Control{Kind: protocol.KindCommand, Command: cmd})
			down, parseErr := protocol.ParseControl(line)
			if err != nil || parseErr != nil || down.Command.Type != cmd.Type || utf8.Valid(frame) && down.Command.File != cmd.File {
				t.Fatalf("%+v went down as %s: %v, %v", cmd, line, err, parseErr)
			}
		}
		if cmd, err := protocol.ParseReplayBody(frame); err == nil && cmd.Type != protocol.CommandReplay {
			t.Fatalf("a replay's body gave %+v", cmd)
		}
		c, err := protocol.ParseControl(frame)
		if err != nil {
			return
		}
		line, err := protocol.Marshal(c)
		if err != nil || !utf8.Valid(line) || bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("%+v gave %q: %v", c, line, err)
		}
		again, err := protocol.ParseControl(line)
		if twice, _ := protocol.Marshal(again); err != nil || !bytes.Equal(line, twice) {
			t.Fatalf("%s came back as %s: %v", line, twice, err)
		}
		result := protocol.ResultOf(protocol.Result{OK: c.OK, Reason: c.Reason, Error: c.Error}.Err())
		if result.OK != c.OK || result.OK != (result.Error == "") || result.Outcome != protocol.Handled && result.Outcome != protocol.Refused {
			t.Fatalf("%+v gave the result %+v", c, result)
		}
	})
}
