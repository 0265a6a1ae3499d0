package test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// awaitReadiness waits until /readyz says something, and its status agrees.
func awaitReadiness(t *testing.T, url, text string) {
	t.Helper()
	testkit.Eventually(t, "/readyz says "+text, func() bool {
		reply := testkit.Call(t, http.MethodGet, url+"/readyz", "")
		return strings.Contains(reply.Body, text) && (reply.Status == http.StatusOK) == (text == "ok")
	})
}

// expectWorking sends a run through a relay, once it is ready.
func expectWorking(t *testing.T, url string) {
	t.Helper()
	awaitReadiness(t, url, "ok")
	run := testkit.Run("r", 0, 3)
	testkit.Post(t, url+"/c/c/events", testkit.Batch(run))
	testkit.View(t, url+"/c/c/ws").Expect(t, testkit.Payloads(run)...)
}

// stockNATS runs a NATS server from a configuration file, and returns its address.
func stockNATS(t *testing.T, jetStream, rest string) string {
	t.Helper()
	config := fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream { store_dir: %q\n%s }\n%s", t.TempDir(), jetStream, rest)
	options := testkit.Must(server.ProcessConfigFile(testkit.WriteFile(t, "nats.conf", config)))
	options.NoSigs = true
	s := testkit.Must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(testkit.Patience) {
		t.Fatal("NATS did not start")
	}
	return s.Addr().String()
}

// operator returns the settings of a server with an operator, and a user's credentials.
func operator() (config, credentials string) {
	public := func(key nkeys.KeyPair) string { return testkit.Must(key.PublicKey()) }
	op, system, account, user := testkit.Must(nkeys.CreateOperator()), testkit.Must(nkeys.CreateAccount()),
		testkit.Must(nkeys.CreateAccount()), testkit.Must(nkeys.CreateUser())
	claims := jwt.NewAccountClaims(public(account))
	claims.Limits.DiskStorage = -1
	config = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }",
		testkit.Must(jwt.NewOperatorClaims(public(op)).Encode(op)), public(system), testkit.Must(jwt.NewAccountClaims(public(system)).Encode(op)),
		public(account), testkit.Must(claims.Encode(op)))
	return config, string(testkit.Must(jwt.FormatUserConfig(testkit.Must(jwt.NewUserClaims(public(user)).Encode(account)), testkit.Must(user.Seed()))))
}

// clientCertificate returns one that is its own authority.
func clientCertificate(t *testing.T) testkit.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	write := func(kind string, der []byte) string {
		return testkit.WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return testkit.Certificate{CertFile: write("CERTIFICATE", testkit.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))),
		KeyFile: write("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(private)))}
}

func TestRelayLogsInToNATSEachWayAndSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	const secret = "hunter2hunter2"
	file := func(text string) string { return testkit.WriteFile(t, "file", text) }
	cert, client := testkit.NewCertificate(t), clientCertificate(t)
	tls := fmt.Sprintf("tls { cert_file: %q, key_file: %q", cert.CertFile, cert.KeyFile)
	operatorConfig, credentials := operator()
	_, stranger := operator()
	for name, c := range map[string]struct {
		config       string
		right, wrong []string // a URL's start, and more flags
		why          string
	}{
		"password": {"authorization { user: relay, password: " + secret + " }",
			[]string{"nats://relay:" + secret + "@"}, []string{"nats://other:" + secret + "@"}, "uthorization"},
		"token saved on Windows": {"authorization { token: " + secret + " }",
			[]string{"", "--nats-token-file", file("\uFEFF" + secret + "\r\n")}, []string{"", "--nats-token-file", file(secret + "x")}, "uthorization"},
		"credentials": {operatorConfig,
			[]string{"", "--nats-creds", file(credentials)}, []string{"", "--nats-creds", file(stranger)}, "uthorization"},
		"TLS": {tls + " }",
			[]string{"tls://", "--nats-ca", cert.CertFile}, []string{"tls://"}, "certificate"},
		"client certificate": {fmt.Sprintf("%s, ca_file: %q, verify: true }", tls, client.CertFile),
			[]string{"tls://", "--nats-ca", cert.CertFile, "--nats-cert", client.CertFile, "--nats-key", client.KeyFile},
			[]string{"tls://", "--nats-ca", cert.CertFile}, "not connected to NATS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := stockNATS(t, "", c.config)
			serve := func(how []string) (*testkit.Process, string) {
				return testkit.Serve(t, t.TempDir(), append([]string{"--nats", how[0] + address}, how[1:]...)...)
			}
			right, url := serve(c.right)
			expectWorking(t, url)
			wrong, url := serve(c.wrong)
			awaitReadiness(t, url, c.why)
			wrong.Stderr.Await(t, c.why)
			if said := right.Stderr.String() + wrong.Stderr.String() + testkit.Call(t, http.MethodGet, url+"/readyz", "").Body; strings.Contains(said, secret) {
				t.Errorf("the secret shows in %s", said)
			}
		})
	}
}

func TestUnfitNATSServerIsNamed(t *testing.T) {
	t.Parallel()
	_, url := testkit.Serve(t, t.TempDir(), "--nats", stockNATS(t, "", "max_payload: 64KB"))
	awaitReadiness(t, url, "max_payload")
}

func TestFullStoreRefusesEventsUntilARunIsDeleted(t *testing.T) {
	t.Parallel()
	_, url := testkit.Serve(t, t.TempDir(), "--nats", stockNATS(t, "max_file_store: 2MB", ""))
	expectWorking(t, url)
	says := func(route, text string) bool {
		return strings.Contains(testkit.Call(t, http.MethodGet, url+route, "").Body, text)
	}
	stored := 0
	for full := false; !full; stored++ {
		if stored > 100 {
			t.Fatal("the store never filled")
		}
		// The answer does not tell a slow store from a full one.
		testkit.Call(t, http.MethodPost, url+"/c/big/events", testkit.Batch(testkit.Run("big", stored*1000, (stored+1)*1000)))
		testkit.Eventually(t, "the batch is stored, or the store is full", func() bool {
			full = says("/readyz", "cannot take events")
			return full || says("/metrics", "scenerelay_queue_bytes 0\n")
		})
	}
	awaitReadiness(t, url, "cannot take events")
	if reply := testkit.Call(t, http.MethodPost, url+"/c/c/events", testkit.Batch(testkit.Run("r", 3, 4))); reply.Status != http.StatusServiceUnavailable {
		t.Fatalf("a full store answered %d %s", reply.Status, reply.Body)
	}
	testkit.View(t, url+"/c/big/ws").Expect(t, testkit.Payloads(testkit.Run("big", 0, (stored-1)*1000))...)
	if reply := testkit.Call(t, http.MethodDelete, url+"/c/big/runs/big", ""); reply.Status >= 300 {
		t.Fatalf("DELETE answered %d %s", reply.Status, reply.Body)
	}
	expectWorking(t, url)
}

func TestRestoredBackupResetsViewers(t *testing.T) {
	t.Parallel()
	dir, backup, address := t.TempDir(), t.TempDir(), testkit.SteadyAddress()
	startNATS := func(dir string) *testkit.Process {
		node := testkit.Command(t, "relay", "nats", "--data", dir, "--listen", address)
		node.Stdout.Await(t, "listening")
		return node
	}
	node := startNATS(dir)
	_, url := testkit.Serve(t, t.TempDir(), "--nats", address)
	expectWorking(t, url)
	node.Kill()
	if err := os.CopyFS(backup, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	node = startNATS(dir)
	awaitReadiness(t, url, "ok")
	viewer, kept := testkit.View(t, url+"/c/c/ws"), testkit.Payloads(testkit.Run("r", 0, 3))
	testkit.Post(t, url+"/c/c/events", testkit.Batch(testkit.Run("r", 3, 4)))
	cursor := viewer.Take(t, 4)[3].ID

	node.Kill()
	startNATS(backup)
	viewer.Expect(t, append([]string{"reset"}, kept...)...)
	awaitReadiness(t, url, "ok")
	testkit.View(t, url+"/c/c/ws?since="+cursor).Expect(t, append([]string{"reset"}, kept...)...)
}

func TestInitMakesSecretsOnceAndItsLinkLogsIn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	secret, token := filepath.Join(dir, "secret"), filepath.Join(dir, "token")
	files := []string{"--secret-file", secret, "--nats-token-file", token}
	first, _ := relayCommand(t, 0, append([]string{"init", "--link", "LINK/"}, files...)...)
	if again, _ := relayCommand(t, 0, append([]string{"init"}, files...)...); strings.Count(again, "Kept") != 2 {
		t.Errorf("a second init printed %q", again)
	}
	health := testkit.SteadyAddress()
	node := testkit.Command(t, "relay", "nats", "--data", dir, "--listen", "127.0.0.1:0", "--nats-token-file", token, "--health-listen", health)
	_, url := testkit.Serve(t, t.TempDir(), append(files, "--nats", node.Stdout.Await(t, `listening on (\S+)\n`))...)
	relayCommand(t, 0, "ready", "--url", health, "--wait", "1m")
	relayCommand(t, 0, "ready", "--url", url, "--wait", "1m")
	_, link, _ := strings.Cut(first, "LINK")
	if reply := testkit.Call(t, http.MethodGet, url+strings.Fields(link)[0], ""); reply.Header.Get("Set-Cookie") == "" {
		t.Errorf("the link gave %d %s", reply.Status, reply.Body)
	}
	node.Kill()
	awaitReadiness(t, url, "NATS")
	if _, why := relayCommand(t, 1, "ready", "--url", url); !strings.Contains(why, "not ready") {
		t.Errorf("relay ready said %q", why)
	}
}

func TestClusterCommandsSayWhatToDoNext(t *testing.T) {
	t.Parallel()
	node := []string{"nats", "--data", t.TempDir(), "--listen", "127.0.0.1:0"}
	for advice, args := range map[string][]string{
		"add --nats-token-file": {"nats", "--data", t.TempDir(), "--listen", ":0"},
		"--node":                append(node[:5:5], "--peers", "127.0.0.1:1,127.0.0.1:2"),
		"needs --peers":         append(node[:5:5], "--node", "a"),
		"holds no token":        append(node[:5:5], "--nats-token-file", testkit.WriteFile(t, "empty", "\n")),
		"--secret-file":         {"init"},
		"create its folder":     {"init", "--secret-file", filepath.Join(t.TempDir(), "no", "secret")},
		"check --url":           {"ready", "--url", testkit.SteadyAddress()},
	} {
		if _, said := relayCommand(t, 1, args...); !strings.Contains(said, advice) {
			t.Errorf("relay %q said %q, want %q", args, said, advice)
		}
	}
}

func TestPlainSubscriberReachesTheEmbeddedServerOnLoopback(t *testing.T) {
	t.Parallel()
	relay, url := testkit.Serve(t, t.TempDir(), "--nats-listen", "127.0.0.1:0")
	nc := testkit.Connect(t, relay.Stdout.Await(t, `(nats://\S+)\n`))
	events := testkit.Must(nc.SubscribeSync("scenetest.events.c.r"))
	if err := nc.Flush(); err != nil {
		t.Fatal(err)
	}
	expectWorking(t, url)
	if got := testkit.Must(events.NextMsg(testkit.Patience)).Data; !strings.HasPrefix(string(got), testkit.Event("r", 0)+"\n") {
		t.Errorf("the subscriber got %q", got)
	}
	for advice, flags := range map[string][]string{
		"loopback":          {"--nats-listen", ":0"},
		"--nats-token-file": {"--nats-listen", "127.0.0.1:0", "--secret-file", testkit.SecretFile(t)},
	} {
		_, said := relayCommand(t, 1, append([]string{"serve", "--listen", "127.0.0.1:0", "--data", t.TempDir()}, flags...)...)
		if !strings.Contains(said, advice) {
			t.Errorf("%q gave %q", flags, said)
		}
	}
}
