package protocol_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/scenerelay/scenerelay/protocol"
)

type verdict struct {
	Why, Input             string
	Shaped, Event, Command bool
	CommandsOK             bool `json:"commands_ok"`
}

func conformance(t testing.TB) (all []verdict) {
	data, err := os.ReadFile("testdata/conformance.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var v verdict
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		all = append(all, v)
	}
	if len(all) != 611 {
		t.Fatalf("read %d cases, want 611", len(all))
	}
	return all
}

func TestAgreesWithScenetestsOwnCodec(t *testing.T) {
	for _, want := range conformance(t) {
		input := []byte(want.Input)
		_, eventErr := protocol.DecodeEvent(input)
		_, commandErr := protocol.DecodeCommand(input)
		_, bodyErr := protocol.ParseCommandBody(input)
		got := verdict{want.Why, want.Input, protocol.IsEventShaped(input), eventErr == nil, commandErr == nil, bodyErr == nil}
		if got != want {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		if _, bare, _ := protocol.ParseBody(input); bare != want.Shaped {
			t.Errorf("%s: taken as a bare event: %v", want.Why, bare)
		}
	}
}

func TestShapeCheckDoesNotAllocate(t *testing.T) {
	event := []byte(`{"type":"action:end","timestamp":1798893816183,"actor":"buyer","team":{"a":[1]},"runId":"1"}`)
	// The race detector makes pools drop one item in four, hence the best of several.
	least := 1.0
	for range 20 {
		least = min(least, testing.AllocsPerRun(1, func() { protocol.IsEventShaped(event) }))
	}
	if least != 0 {
		t.Fatal("the shape check allocates")
	}
}

func FuzzDecode(f *testing.F) {
	for _, v := range conformance(f) {
		f.Add([]byte(v.Input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if protocol.IsEventShaped(data) && !json.Valid(data) {
			t.Fatal("invalid JSON is shaped")
		}
		if event, err := protocol.DecodeEvent(data); err == nil {
			encoded, _ := protocol.EncodeEvent(event)
			if again, err := protocol.DecodeEvent(encoded); !reflect.DeepEqual(again, event) || !protocol.IsEventShaped(data) {
				t.Fatalf("%+v came back as %+v, %v", event, again, err)
			}
		}
		if cmd, err := protocol.ParseCommandBody(data); err == nil {
			encoded, _ := protocol.EncodeCommand(cmd)
			cmd.RunID = ""
			if again, err := protocol.DecodeCommand(encoded); again != cmd {
				t.Fatalf("%+v came back as %+v, %v", cmd, again, err)
			}
		}
	})
}
