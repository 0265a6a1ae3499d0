package testkit

import (
	"bufio"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// LossyLink returns the URL of a proxy to a NATS server that loses each message
// to the client for which drop returns true. Calls for one client are not concurrent.
func LossyLink(t testing.TB, url string, drop func(subject string, body []byte) bool) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	var wg sync.WaitGroup
	t.Cleanup(func() { listener.Close(); wg.Wait() })
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server := Must(net.Dial("tcp", strings.TrimPrefix(url, "nats://")))
			wg.Go(func() { _, _ = io.Copy(server, client); server.Close() })
			wg.Go(func() { filter(client, bufio.NewReader(server), drop); client.Close() })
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
			body := make([]byte, Must(strconv.Atoi(words[len(words)-1]))+2)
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
