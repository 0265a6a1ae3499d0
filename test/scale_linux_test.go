package test

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

func cpuSeconds(p *testkit.Process) (seconds float64) {
	for _, file := range testkit.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Pid))) {
		var nanoseconds float64
		if stat, err := os.ReadFile(file); err == nil { // or the thread has just ended
			_, _ = fmt.Sscan(string(stat), &nanoseconds)
		}
		seconds += nanoseconds / 1e9
	}
	return seconds
}

// A watcher is a lean SSE viewer of a made-up run that checks its order, and
// resumes from its cursor whenever its connection is dropped.
type watcher struct {
	conn atomic.Pointer[net.TCPConn]
	next atomic.Int64
}

func (w *watcher) watch(url string, total int) error {
	for cursor := []byte(nil); w.next.Load() < int64(total); {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			return err
		}
		_ = conn.(*net.TCPConn).SetLinger(0) // leave no port in TIME_WAIT
		fmt.Fprintf(conn, "GET /c/c/events HTTP/1.1\r\nHost: localhost\r\nLast-Event-ID: %s\r\n\r\n", cursor)
		w.conn.Store(conn.(*net.TCPConn))
		var id []byte
		for lines := bufio.NewReader(conn); w.next.Load() < int64(total); {
			line, err := lines.ReadSlice('\n')
			if err != nil {
				break
			}
			if text, ok := bytes.CutPrefix(line, []byte("id: ")); ok {
				id = append(id[:0], bytes.TrimSpace(text)...)
			} else if _, text, ok := bytes.Cut(line, []byte(`"timestamp":`)); ok {
				if n, _ := strconv.Atoi(string(text[:bytes.IndexByte(text, ',')])); int64(n-1000) != w.next.Add(1)-1 {
					return fmt.Errorf("got event %d in place of %d", n-1000, w.next.Load()-1)
				}
				cursor = append(cursor[:0], id...)
			}
		}
		conn.Close()
	}
	return nil
}

// A crowd is watchers spread over some relays.
type crowd struct {
	watchers []watcher
	done     sync.WaitGroup
}

func gather(b *testing.B, urls []string, viewers, events int) *crowd {
	c := &crowd{watchers: make([]watcher, viewers)}
	for i := range viewers {
		c.done.Go(func() {
			if err := c.watchers[i].watch(urls[i%len(urls)], events); err != nil {
				b.Error(err)
			}
		})
		if joined := i + 1; joined%500 == 0 || joined == viewers {
			testkit.Eventually(b, "viewers have joined", func() bool {
				open := 0.0
				for _, url := range urls {
					open += gauge(b, url, `scenerelay_connections{kind="sse"}`)
				}
				return int(open) == joined
			})
		}
	}
	return c
}

// A real run's pace: the CLI posts four times a second.
const realBatch, realInterval = 6, 250 * time.Millisecond

func playRealtime(b *testing.B, url string, batches int, each func(batch int)) {
	for i, tick := 0, time.Tick(realInterval); i < batches; i++ {
		<-tick
		testkit.Post(b, url+"/c/c/events", testkit.Batch(testkit.Run("r", i*realBatch, (i+1)*realBatch)))
		each(i)
	}
}

var soakMinutes = flag.Int("soak-minutes", 10, "how long BenchmarkSoak runs")

// BenchmarkSoak holds 15,000 viewers, and drops and resumes 100 of them each
// second. It needs a -timeout to match, and `ulimit -n` of 20000.
func BenchmarkSoak(b *testing.B) {
	const viewers, perMinute, churn = 15_000, int(time.Minute / realInterval), 25
	minutes := *soakMinutes
	server, url := testkit.Serve(b, b.TempDir())
	c, random := gather(b, []string{url}, viewers, minutes*perMinute*realBatch), rand.New(rand.NewPCG(1, 1))
	before, began := cpuSeconds(server), time.Now()
	var resident []int
	playRealtime(b, url, minutes*perMinute, func(batch int) {
		for range churn {
			c.watchers[random.IntN(viewers)].conn.Load().Close()
		}
		if (batch+2)%perMinute == 0 {
			resident = append(resident, int(gauge(b, url, "process_resident_memory_bytes"))>>20)
		}
	})
	c.done.Wait()
	b.Logf("resident MiB after each minute: %v", resident)
	b.ReportMetric((cpuSeconds(server)-before)/time.Since(began).Seconds(), "cores")
}

// BenchmarkLoadOnNATS counts the messages that NATS sends to the relays for one run.
func BenchmarkLoadOnNATS(b *testing.B) {
	const batches = 40
	for _, size := range [][2]int{{1, 10}, {1, 10_000}, {4, 12}, {4, 10_000}} {
		b.Run(fmt.Sprintf("%d-relays-%d-viewers", size[0], size[1]), func(b *testing.B) {
			var sent atomic.Int64
			natsURL := testkit.LossyLink(b, testkit.NATS(b).URL(), func(string, []byte) bool { sent.Add(1); return false })
			urls := make([]string, size[0])
			for i := range urls {
				_, urls[i] = testkit.Serve(b, "", "--nats", natsURL)
			}
			c := gather(b, urls, size[1], batches*realBatch)
			b.ReportMetric(float64(sent.Swap(0)), "messages-to-start-and-join")
			playRealtime(b, urls[0], batches, func(int) {})
			c.done.Wait()
			b.ReportMetric(float64(sent.Load()), "messages-for-the-run")
		})
	}
}
