//go:build unix && faults

package faults

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// standIn tells the test what a box gave its command, so that the test can play
// the CLI. It lasts as long as the box.
const standIn = `echo "given $SCENETEST_REPORT_URL $SCENETEST_COMMAND_FILE ${SCENETEST_REPORT_TOKEN:-none}"; while kill -0 $PPID; do sleep 1; done`

// A box is `relay box`, with a sender that steers it through every relay.
type box struct {
	rig                           *rig
	channel                       string
	reportURL, commandFile, token string
	commands                      []Command
	read                          int // bytes of the command file
}

func startBox(r *rig, channel string, flags ...string) *box {
	args := slices.Concat([]string{"box", "--channel", channel, "--data", r.t.TempDir(), "--log-level", "warn"}, flags, []string{"--", "sh", "-c", standIn})
	given := strings.Fields(testkit.Start(r.t, exec.Command(r.relay, args...)).Stdout.Await(r.t, `given (.*)\n`))
	return &box{rig: r, channel: channel, reportURL: given[0], commandFile: given[1], token: given[2]}
}

// steer sends one command at a time, so all that reaches the CLI meanwhile is that command's doing.
func (b *box) steer(ctx context.Context, rand *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(2 * cadence) {
		verb := []string{"pause", "resume"}[len(b.commands)%2]
		c := Command{Type: "run:" + verb, Outcome: b.send(rand.IntN(len(b.rig.relays)), verb)}
		c.Acted = b.acted()
		b.commands = append(b.commands, c)
	}
}

var senderClient = &http.Client{Transport: streams, Timeout: testkit.Patience}

func (b *box) send(relay int, verb string) protocol.Outcome {
	req := testkit.Must(http.NewRequest(http.MethodPost, b.rig.channelURL(relay, b.channel, "/"+verb), nil))
	req.Header.Set("Authorization", "Bearer "+b.rig.token)
	var result protocol.Result
	res, err := senderClient.Do(req)
	if err == nil {
		defer res.Body.Close()
		err = json.UnmarshalRead(res.Body, &result)
	}
	switch {
	case client.NeverSent(err), err == nil && res.StatusCode != http.StatusOK:
		return protocol.Refused
	case err != nil, result.Outcome == protocol.Unknown:
		time.Sleep(protocol.CommandTimeout) // it may act until its deadline
		return protocol.Unknown
	}
	return result.Outcome
}

// acted returns the type of each command that is new in the file.
func (b *box) acted() (types []string) {
	text := testkit.Must(os.ReadFile(b.commandFile))
	for line := range bytes.Lines(text[b.read:]) {
		var cmd struct {
			Type string `json:"type"`
		}
		_ = json.Unmarshal(line, &cmd) // a bad line has the wrong type
		types = append(types, cmd.Type)
	}
	b.read = len(text)
	return types
}
