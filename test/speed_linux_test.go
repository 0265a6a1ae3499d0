package test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// These benchmarks time the paths that test/bench does not, through the built
// commands, on the events of a real recording. Run each once: -benchtime 1x.

// realEvents returns n numbered events of the run "r", made by repeating a recording.
func realEvents(n int) []protocol.Record {
	recorded := testkit.Recorded("plain.batches.jsonl")
	for i, r := range recorded {
		recorded[i].Payload = bytes.Replace(r.Payload, []byte(`"`+r.RunID+`"`), []byte(`"r"`), 1)
	}
	records, middle := make([]protocol.Record, n), recorded[1:len(recorded)-1]
	for i := range records {
		if records[i] = recorded[0]; i > 0 {
			records[i] = middle[(i-1)%len(middle)]
		}
		records[i].Seq = int64(i)
	}
	return records
}

func realFile(b *testing.B, n int) string {
	path := filepath.Join(b.TempDir(), "events.jsonl")
	file := testkit.Must(os.Create(path))
	defer file.Close()
	w := bufio.NewWriter(file)
	for _, r := range realEvents(n) {
		fmt.Fprintf(w, "%s\n", r.Payload)
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	return path
}

// countEvents reads a stream until it has held n events.
func countEvents(r io.Reader, n int) error {
	lines := bufio.NewReaderSize(r, 1<<20)
	for n > 0 {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return fmt.Errorf("%d events short: %w", n, err)
		}
		if bytes.HasSuffix(line, []byte("}\n")) {
			n--
		}
	}
	return nil
}

func download(b *testing.B, url string, events int) {
	res := testkit.Must(testkit.HTTP.Do(testkit.Request(b, http.MethodGet, url, "", "Accept-Encoding", "identity")))
	defer res.Body.Close()
	if err := countEvents(res.Body, events); err != nil {
		b.Fatal(err)
	}
}

func timeStep(b *testing.B, name string, step func()) {
	began := time.Now()
	step()
	b.ReportMetric(time.Since(began).Seconds(), name+"-s")
}

func BenchmarkLongRun(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			dir, file := b.TempDir(), realFile(b, n)
			server, url := testkit.Serve(b, dir)
			timeStep(b, "send", func() { relayCommand(b, 0, "send", "--url", url, "--channel", "c", file) })
			lines := strings.SplitAfter(string(testkit.Must(os.ReadFile(file))), "\n")
			timeStep(b, "ndjson", func() {
				for from := 0; from < n; from += 50_000 {
					testkit.Post(b, url+"/c/lines/events", strings.Join(lines[from:from+50_000], ""), "Content-Type", "application/x-ndjson")
				}
			})
			timeStep(b, "export", func() { download(b, url+"/c/c/runs/r/events.jsonl", n) })
			b.ReportMetric(float64(peakMiB(server)), "peak-MiB")
			server.Kill()
			_, url = testkit.Serve(b, dir)
			timeStep(b, "cold-catchup", func() { download(b, url+"/c/c/events", n) })
		})
	}
}

func BenchmarkStartOnALargeStore(b *testing.B) {
	const runs, perRun = 200, 100_000 // about 3 GB
	dir := b.TempDir()
	server, url := testkit.Serve(b, dir)
	file := realFile(b, perRun)
	for i := range runs {
		relayCommand(b, 0, "send", "--url", url, "--channel", fmt.Sprint("c", i), file)
	}
	b.ReportMetric(gauge(b, url, "scenerelay_store_bytes")/1e9, "GB")
	b.ReportMetric(float64(peakMiB(server)), "peak-MiB")
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		_ = server.Signal(signal)
		server.Wait(b)
		timeStep(b, "start-"+signal.String(), func() {
			server, url = testkit.Serve(b, dir)
			testkit.Eventually(b, "it is ready", func() bool { return testkit.Call(b, http.MethodGet, url+"/readyz", "").Status == http.StatusOK })
		})
	}
	timeStep(b, "oldest-run", func() { download(b, url+"/c/c0/events", perRun) })
	timeStep(b, "new-channel", func() { testkit.Post(b, url+"/c/new/events", testkit.Event("r", 0)) })
}

// BenchmarkViewers sends the CLI's batches to 300 viewers on each kind of connection.
func BenchmarkViewers(b *testing.B) {
	const viewers, batches, batch = 300, 50, 50
	cert, secret := testkit.NewCertificate(b), testkit.SecretFile(b)
	for _, kind := range []string{"http", "https", "http2"} {
		b.Run(kind, func(b *testing.B) {
			args := []string{"--secret-file", secret}
			if kind != "http" {
				args = append(args, "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile)
			}
			server, url := testkit.Serve(b, b.TempDir(), args...)
			events := url + "/t/" + testkit.Token(secret, "*", "view,publish") + "/c/c/events"
			newClient := func() *http.Client { // a connection of its own, as each browser has
				return &http.Client{Transport: &http.Transport{TLSClientConfig: cert.Client(), ForceAttemptHTTP2: kind == "http2", DisableCompression: true}}
			}
			var wg sync.WaitGroup
			for range viewers {
				res := testkit.Must(newClient().Get(events))
				wg.Go(func() {
					defer res.Body.Close()
					if err := countEvents(res.Body, batches*batch); err != nil {
						b.Error(err)
					}
				})
			}
			before, producer, records := cpuSeconds(server), newClient(), realEvents(batches*batch)
			for i, tick := 0, time.Tick(100*time.Millisecond); i < batches; i++ {
				<-tick
				testkit.Must(producer.Post(events, "", strings.NewReader(testkit.Batch(records[i*batch:][:batch])))).Body.Close()
			}
			wg.Wait()
			b.ReportMetric(viewers*batches*batch/(cpuSeconds(server)-before)/1000, "k-events/cpu-s")
		})
	}
}

// BenchmarkIngest times 16 producers that each wait for one batch to be stored
// before they send the next, on the clock.
func BenchmarkIngest(b *testing.B) {
	const producers, batches, batch = 16, 200, 50
	for _, replicas := range []int{1, 3} {
		b.Run(fmt.Sprint(replicas, "-replicas"), func(b *testing.B) {
			var args []string
			if replicas > 1 {
				cluster := testkit.PlanCluster(b, "")
				cluster.Start(b, 0, 1, 2)
				cluster.AwaitReady(b)
				args = []string{"--nats", cluster.URL()}
			}
			_, url := testkit.Serve(b, b.TempDir(), args...)
			testkit.Post(b, url+"/events", testkit.Event("warm", 0))
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: producers}}
			records, began := realEvents(batches*batch), time.Now()
			var wg sync.WaitGroup
			for p := range producers {
				wg.Go(func() {
					for i := range batches {
						res := testkit.Must(client.Post(fmt.Sprintf("%s/c/c%d/events", url, p), "", strings.NewReader(testkit.Batch(records[i*batch:][:batch]))))
						_, _ = io.Copy(io.Discard, res.Body)
						if res.Body.Close(); res.StatusCode != http.StatusOK {
							b.Error(res.Status)
						}
					}
				})
			}
			wg.Wait()
			b.ReportMetric(producers*batches*batch/time.Since(began).Seconds()/1000, "k-events/s")
			b.ReportMetric(time.Since(began).Seconds()*1000/batches, "ms/batch")
		})
	}
}
