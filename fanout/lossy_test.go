package fanout_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// lossyLink returns the URL of a proxy to a NATS server that loses each message
// to the client for which drop returns true. Calls of drop are not concurrent.
func lossyLink(t testing.TB, url string, drop func(subject string, body []byte) bool) string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	var wg sync.WaitGroup
	t.Cleanup(func() { listener.Close(); wg.Wait() })
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "nats://")))
			wg.Go(func() { _, _ = io.Copy(server, client); server.Close() })
			filter(client, bufio.NewReader(server), drop)
			client.Close()
		}
	})
	return "nats://" + listener.Addr().String()
}

func filter(client io.Writer, server *bufio.Reader, drop func(string, []byte) bool) {
	for {
		frame, err := server.ReadBytes('\n')
		if err != nil {
			return
		}
		if words := strings.Fields(string(frame)); words[0] == "MSG" || words[0] == "HMSG" {
			body := make([]byte, testkit.Must(strconv.Atoi(words[len(words)-1]))+2)
			if _, err := io.ReadFull(server, body); err != nil {
				return
			}
			if drop(words[1], body) {
				continue
			}
			frame = append(frame, body...)
		}
		_, _ = client.Write(frame)
	}
}

func isLive(subject string) bool { return strings.HasPrefix(subject, "scenetest.events.") }

func isAck(body []byte) bool { return bytes.HasPrefix(body, []byte(`{"stream":"SCENETEST"`)) }
