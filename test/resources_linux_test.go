package test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// gauge reads one of a relay's metrics.
func gauge(t testing.TB, url, name string) float64 {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindStringSubmatch(testkit.Call(t, http.MethodGet, url+"/metrics", "").Body)
	if match == nil {
		return 0
	}
	return testkit.Must(strconv.ParseFloat(match[1], 64))
}

func peakMiB(p *testkit.Process) int {
	status := testkit.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid)))
	return testkit.Must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))) >> 10
}

func bulky(n, size int) string {
	return fmt.Sprintf(`{"type":"bulk","timestamp":%d,"runId":"r","x":"%s"}`, n, strings.Repeat("x", size))
}

// rawViewer joins a stream and reads no further than the answer's head.
func rawViewer(t *testing.T, url, path string) *net.TCPConn {
	t.Helper()
	conn := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	t.Cleanup(func() { conn.Close() })
	upgrade := ""
	if !strings.HasSuffix(path, "/events") {
		upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
	}
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", path, upgrade)
	if status, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 200 ") && !strings.Contains(status, " 101 ") {
		t.Fatalf("got %q, %v", status, err)
	}
	return conn.(*net.TCPConn)
}

func TestOneViewerFreezesAndTheOthersKeepFlowing(t *testing.T) {
	t.Parallel()
	const events, size = 400, 256 << 10 // 100 MiB
	server, url := testkit.Serve(t, t.TempDir())
	view := func(transport string) *testkit.Viewer {
		return testkit.View(t, url+"/c/c/"+transport, "Accept-Encoding", "identity")
	}
	frozen, frozenSocket, lively := view("events"), view("ws").Socket, view("events")
	for n := range events {
		event := bulky(n, size)
		testkit.Post(t, url+"/c/c/events", event)
		lively.Expect(t, event)
	}
	for n := range events {
		event := bulky(n, size)
		frozen.Expect(t, event)
		// Each has a frame to itself. Parsing them all would take the race detector long.
		for frame := ""; !strings.HasSuffix(frame, event+"}]}"); {
			_, raw, err := frozenSocket.Read(testkit.Context(t))
			if frame = string(raw); err != nil || strings.Count(frame, `"payload":`) != strings.Count(frame, event[:50]) {
				t.Fatalf("in place of event %d: %.100s, %v", n, frame, err)
			}
		}
	}
	if peak := peakMiB(server); peak > 400 {
		t.Errorf("the relay took %d MiB", peak)
	}
	t.Logf("peak: %d MiB", peakMiB(server))
}

func TestViewersThatMisbehaveOrVanishLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	_, url := testkit.Serve(t, t.TempDir())
	testkit.Post(t, url+"/c/c/events", testkit.Event("r", 0))
	goroutines, files := gauge(t, url, "go_goroutines"), gauge(t, url, "process_open_fds")
	for i := range 1000 {
		conn := rawViewer(t, url, "/c/c/"+[]string{"events", "ws", "uplink"}[i%3])
		switch i % 5 {
		case 0: // an unmasked frame, and then silence
			_, _ = conn.Write([]byte{0x81, 1, 'x'})
			continue
		case 1: // a stray message
			_, _ = conn.Write([]byte{0x81, 0x81, 0, 0, 0, 0, 'x'})
		case 2: // half a frame
			_, _ = conn.Write([]byte{0x81, 0xfe, 1})
		case 3:
			_ = conn.SetLinger(0)
		}
		conn.Close()
	}
	const slack = 10 // the store's own come and go
	testkit.Eventually(t, "goroutines and descriptors are back at their baseline", func() bool {
		return gauge(t, url, "go_goroutines") <= goroutines+slack && gauge(t, url, "process_open_fds") <= files+slack && gauge(t, url, "scenerelay_feeds") == 0
	})
}

func TestSIGTERMEndsIdleStalledAndBusyViewersAndKeepsWhatWasAccepted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, url := testkit.Serve(t, dir)
	idle, busy := testkit.View(t, url+"/c/idle/events"), testkit.View(t, url+"/c/busy/ws")
	for _, path := range []string{"/c/stalled/events", "/c/stalled/ws", "/c/stalled/uplink"} {
		rawViewer(t, url, path)
	}
	for n := range 40 {
		testkit.Post(t, url+"/c/stalled/events", bulky(n, 400<<10))
	}
	halfSent := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	defer halfSent.Close()
	fmt.Fprint(halfSent, "POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")

	accepted := 0
	var producer sync.WaitGroup
	producer.Go(func() {
		for ; accepted < 100_000; accepted++ {
			res, err := testkit.HTTP.Post(url+"/c/busy/events", "", strings.NewReader(testkit.Batch(testkit.Run("r", accepted, accepted+1))))
			if err != nil {
				return
			}
			if res.Body.Close(); res.StatusCode/100 != 2 {
				return
			}
		}
	})
	busy.Take(t, 20)
	began := time.Now()
	if _ = server.Signal(syscall.SIGTERM); server.Wait(t) != 0 || time.Since(began) > 10*time.Second {
		t.Errorf("the relay exited %d after %v", server.Wait(t), time.Since(began))
	}
	producer.Wait()
	idle.Expect(t, protocol.KindBye)
	busy.Until(t, `"reason":"draining"`)

	_, url = testkit.Serve(t, dir)
	testkit.View(t, url+"/c/busy/events").Expect(t, testkit.Payloads(testkit.Run("r", 0, accepted))...)
}

// The store is down, so all that the relay accepts it must hold.
func TestFloodsPastEachLimitAreRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	const capMiB = 400
	server, url := testkit.Serve(t, "", "--nats", testkit.SteadyAddress(), "--max-buffered", "64MiB")
	tiny := `{"type":"","timestamp":0},`
	bodies := []string{
		`{"events":[` + strings.Join(slices.Repeat([]string{bulky(0, 400<<10)}, 15), ",") + `]}`,
		`{"events":[` + strings.Repeat(tiny, 4<<20/len(tiny)) + `7]}`,
		`{"events":[` + strings.Repeat("0,", 1<<20) + `0]}`,
		strings.Repeat("[", 4<<20),
		strings.Repeat(" ", protocol.MaxBodyBytes+1),
	}
	var wg sync.WaitGroup
	for sender := range 40 {
		wg.Go(func() {
			for range 3 {
				// A refusal may close the connection before the whole body is sent.
				body := struct{ *strings.Reader }{strings.NewReader(bodies[sender%len(bodies)])} // of unknown length
				if res, err := testkit.HTTP.Post(fmt.Sprintf("%s/c/hog%d/events", url, sender%3), "", body); err == nil {
					res.Body.Close()
				}
			}
		})
	}
	wg.Wait()
	if reply := testkit.Call(t, http.MethodPost, url+"/c/bystander/events", testkit.Batch(testkit.Run("r", 0, 50))); !reply.Pending {
		t.Errorf("another channel got %d %s", reply.Status, reply.Body)
	}
	if peak := peakMiB(server); peak > capMiB || gauge(t, url, `scenerelay_refusals_total{reason="channel_limit"}`) == 0 {
		t.Errorf("the relay took %d MiB, or refused nothing", peak)
	}
	t.Logf("peak: %d MiB", peakMiB(server))
}

func TestASilentConnectionIsClosed(t *testing.T) {
	t.Parallel()
	_, url := testkit.Serve(t, t.TempDir())
	conn := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
	if _, err := conn.Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the relay kept it open")
	}
}
