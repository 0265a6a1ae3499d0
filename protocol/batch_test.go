package protocol_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	a = `{"type":"a","timestamp":1}`
	b = `{"type":"b","timestamp":2}`
)

// summary lists a batch's events as "seq payload", and then its refusals.
func summary(batch protocol.Batch) (lines []string) {
	for _, r := range batch.Records {
		lines = append(lines, fmt.Sprintf("%d %s", r.Seq, r.Payload))
	}
	for _, r := range batch.Refused {
		where, _, _ := strings.Cut(r.String(), ": "+r.Error)
		lines = append(lines, where)
	}
	return lines
}

func TestBodies(t *testing.T) {
	deep := func(n int) string {
		return `{"type":"a","timestamp":1,"x":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + `}`
	}
	for _, c := range []struct {
		name, body string
		want       []string
	}{
		{"bare", " " + a + "\r\n", []string{"-1 " + a}},
		{"batch", `{"events":[{"seq":0,"payload":` + a + `}, {"payload" : ` + b + `,"seq":1.0}]}`, []string{"0 " + a, "1 " + b}},
		{"empty batch", `{"events":[]}`, nil},
		{"unnumbered and bare items", `{"events":[{"payload":` + a + `,"seq":null},` + b + `]}`, []string{"-1 " + a, "-1 " + b}},
		{"bad items", `{"events":[7,{"seq":-1,"payload":` + a + `},{"seq":0.5,"payload":` + a + `},{"seq":"1","payload":` + a + `},{"seq":1,"payload":{}},{"seq":2,"payload":` + b + `}]}`,
			[]string{"2 " + b, "event 0", "event 1", "event 2", "event 3", "event 4"}},
		{"an event with a field called events", `{"events":[` + b + `],"type":"a","timestamp":1}`, []string{`-1 {"events":[` + b + `],"type":"a","timestamp":1}`}},
		{"an event with a field called payload", `{"type":"a","timestamp":1,"seq":4,"payload":` + b + `}`, []string{`-1 {"type":"a","timestamp":1,"seq":4,"payload":` + b + `}`}},
		{"the last list wins", `{"events":[` + a + `],"events":[` + b + `]}`, []string{"-1 " + b}},
		{"line breaks", "{\r\n\"type\":\r\"a \\n\",\n\n\"timestamp\": 1.50,\"x\":\"\\u00e9<\\ud800\",\"x\":1e999}", []string{`-1 {"type":"a \n","timestamp":1.50,"x":"\u00e9<\ud800","x":1e999}`}},
		{"broken UTF-8", "{\"type\":\"a\xff\",\"timestamp\":1}", []string{"-1 {\"type\":\"a\uFFFD\",\"timestamp\":1}"}},
		{"nesting", `{"events":[` + deep(protocol.MaxDepth) + `,` + deep(protocol.MaxDepth+1) + `]}`, []string{"-1 " + deep(protocol.MaxDepth), "event 1"}},
	} {
		batch, _, err := protocol.ParseBody([]byte(c.body))
		if got := summary(batch); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %.200q, %v; want %.200q", c.name, got, err, c.want)
		}
	}
}

func TestAnEventAtTheLimitPassesAndOneByteMoreDoesNot(t *testing.T) {
	event := func(size int) []byte {
		const frame = `{"type":"a","timestamp":1,"x":""}`
		return []byte(frame[:len(frame)-2] + strings.Repeat("x", size-len(frame)) + `"}`)
	}
	if _, err := protocol.NewRecord(event(protocol.MaxEventBytes), 0); err != nil {
		t.Error(err)
	}
	if _, err := protocol.NewRecord(event(protocol.MaxEventBytes+1), 0); !errors.Is(err, protocol.ErrEventTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestLines(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       []string
	}{
		{"CRLF, blanks, no final newline", "\r\n" + a + "\r\n\r\n  \r\n" + b, []string{"-1 " + a, "-1 " + b}},
		{"items and batches", `{"seq":0,"payload":` + a + "}\n" + `{"events":[{"seq":1,"payload":` + b + "},7]}\n", []string{"0 " + a, "1 " + b, "line 2: event 1"}},
		{"pretty-printed", "{\n \"type\": \"a\",\n \"timestamp\": 1\n}\nnope\n" + b, []string{"-1 " + a, "-1 " + b, "line 5"}},
		{"an array", "[\n" + a + ",\n" + b + "\n]\n", []string{"-1 " + a, "-1 " + b}},
		{"a line cut short", `{"type":"a","x":` + "\n" + a + "\n" + b + "\n", []string{"-1 " + a, "-1 " + b, "line 1"}},
		{"a last line cut short", a + "\n" + `{"type":"b`, []string{"-1 " + a, "line 2"}},
		{"not events", "7\n{}\n\"x\"\n" + a, []string{"-1 " + a, "line 1", "line 2", "line 3"}},
	} {
		batch, _ := new(protocol.Lines).Parse([]byte(c.text), true)
		if got := summary(batch); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRunsOfEventsWithoutAnID(t *testing.T) {
	for _, c := range []struct {
		event         string
		seq           int64
		unnamed, want string
		opens         bool
	}{
		{`{"type":"run:start","timestamp":1798894000810}`, 5, "old", `{"type":"run:start","timestamp":1798894000810,"runId":"1798894000810"}`, true},
		{`{"runId":"", "type":"a","timestamp":7}`, 0, "old", `{"runId":"7", "type":"a","timestamp":7}`, true},
		{`{"type":"a","timestamp":7,"x":{"runId":""}}`, 1, "old", `{"type":"a","timestamp":7,"x":{"runId":""},"runId":"old"}`, false},
		{`{"type":"a","timestamp":1e300}`, protocol.NoSeq, "", `{"type":"a","timestamp":1e300,"runId":"1e+300"}`, true},
		{`{"type":"a","timestamp":7,"runId":null}`, 1, "old", `{"type":"a","timestamp":7,"runId":null}`, false},
		{`{"type":"run:start","timestamp":7,"runId":"own"}`, 0, "old", `{"type":"run:start","timestamp":7,"runId":"own"}`, false},
	} {
		r := testkit.Must(protocol.NewRecord([]byte(c.event), c.seq))
		id, opens := r.Run(c.unnamed)
		if got := string(r.Named(id).Payload); got != c.want || opens != c.opens {
			t.Errorf("%s became %s, opens %v", c.event, got, opens)
		}
	}
}

func TestRecordedEventsSurviveDecodingAndEncoding(t *testing.T) {
	for _, r := range testkit.Recorded("plain.batches.jsonl") {
		var want, got any
		encoded := testkit.Must(protocol.EncodeEvent(testkit.Must(protocol.DecodeEvent(r.Payload))))
		if err := errors.Join(json.Unmarshal(r.Payload, &want), json.Unmarshal(encoded, &got)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s (%v)", r.Payload, encoded, err)
		}
	}
}

func checkRecords(t *testing.T, records []protocol.Record) {
	for _, r := range records {
		if named := r.Named(`r"1`).Payload; !protocol.IsEventShaped(named) || !utf8.Valid(named) || bytes.ContainsAny(named, "\r\n") {
			t.Fatalf("accepted %q", r.Payload)
		}
	}
	again, err := protocol.ParseEventsFrame(protocol.AppendBatch(nil, records))
	if err != nil || !reflect.DeepEqual(again.Records, records) && len(records) > 0 {
		t.Fatalf("%+v came back as %+v, %v", records, again, err)
	}
}

func FuzzBody(f *testing.F) {
	f.Add([]byte(testkit.RecordedBodies("stale-stop.batches.jsonl")[0]))
	f.Add([]byte(`{"kind":"events","events":[7,` + a + `,{"seq":1,"payload":{"type":"b", "runId":"",` + "\n" + `"timestamp":2}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		before := bytes.Clone(data)
		batch, _, err := protocol.ParseBody(data)
		if err == nil && !json.Valid(data) || !bytes.Equal(data, before) {
			t.Fatal("invalid JSON was accepted, or the input was modified")
		}
		checkRecords(t, batch.Records)
		_, _ = protocol.FrameKind(data)
		_, _ = protocol.ParseViewerFrame(data)
	})
}

func FuzzLines(f *testing.F) {
	f.Add([]byte(a+"\r\n{\n\"type\":\"b\",\n\"timestamp\":2}\nx\n["+a+"]\n{\"x\":\n"+b+"\n"+a), 40)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		whole, used := new(protocol.Lines).Parse(data, true)
		if used != len(data) {
			t.Fatalf("used %d of %d bytes", used, len(data))
		}
		checkRecords(t, whole.Records)
		var lines protocol.Lines
		first, used := lines.Parse(data[:uint(cut)%uint(len(data)+1)], false)
		second, _ := lines.Parse(data[used:], true)
		if got := testkit.Payloads(append(first.Records, second.Records...)); !slices.Equal(got, testkit.Payloads(whole.Records)) ||
			first.RefusedCount+second.RefusedCount != whole.RefusedCount {
			t.Fatalf("in two pieces: %q and %q; whole: %q", summary(first), summary(second), summary(whole))
		}
	})
}

func BenchmarkParseBody(b *testing.B) {
	records := testkit.Recorded("plain.batches.jsonl")[:50]
	body := protocol.AppendBatch(nil, records)
	for b.Loop() {
		testkit.Must(protocol.ParseEventsFrame(body))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/event")
}

// Each unfinished line could make a scan run on to the end of the body.
func BenchmarkLinesThatNeverClose(b *testing.B) {
	body := bytes.Repeat([]byte("[\n"), 1<<19)
	for b.Loop() {
		new(protocol.Lines).Parse(body, true)
	}
}

func BenchmarkDecodeEvent(b *testing.B) {
	records := testkit.Recorded("plain.batches.jsonl")
	for i := 0; b.Loop(); i++ {
		testkit.Must(protocol.DecodeEvent(records[i%len(records)].Payload))
	}
}
