// Package testkit starts real servers, clients and processes for this module's tests.
package testkit

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/natsembed"
)

// Patience is how long a test waits for what should happen at once. It is
// generous, since only a failing test waits it out.
const Patience = 60 * time.Second

// Quiet is a log that says nothing.
var Quiet = slog.New(slog.DiscardHandler)

// Must returns v, and panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until holds returns true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Root returns the path of a file in the module.
func Root(path ...string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(self), "..", ".."}, path...)...)
}

// NATS starts a server on a free loopback port, until the test ends.
func NATS(t testing.TB) *natsembed.Server {
	t.Helper()
	return NATSAt(t, t.TempDir(), "127.0.0.1:0")
}

// NATSAt starts a server on a given folder and address, until the test ends or closes it.
func NATSAt(t testing.TB, dir, listen string) *natsembed.Server {
	t.Helper()
	server, err := natsembed.Start(natsembed.Options{Dir: dir, Listen: listen, Logger: Quiet})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server
}

// Connect returns a plain NATS client, until the test ends.
func Connect(t testing.TB, url string) *nats.Conn {
	t.Helper()
	nc := Must(nats.Connect(url))
	t.Cleanup(nc.Close)
	return nc
}

// Hub opens a ready hub, until the test ends. With no URL it starts its own server.
func Hub(t testing.TB, o fanout.Options) *fanout.Hub {
	t.Helper()
	if o.URL == "" {
		o.URL = NATS(t).URL()
	}
	if o.Logger == nil {
		o.Logger = Quiet
	}
	hub := Must(fanout.Open(o))
	t.Cleanup(func() { _ = hub.Close(t.Context()) })
	if err := hub.WaitReady(Context(t)); err != nil {
		t.Fatal(err)
	}
	return hub
}

// WriteFile writes a file in a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
