package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/wire"
)

const (
	headerTimeout = 10 * time.Second
	// bodyTimeout lets the largest body through at about 2 Mbit/s.
	bodyTimeout = time.Minute
	// idleTimeout is above the 60 s of common proxies, so that they close first.
	idleTimeout    = 75 * time.Second
	maxHeaderBytes = 32 << 10
	// shutdownTimeout is above the time that a POST waits for the store.
	shutdownTimeout = 2 * time.Second
)

// TLSFlags are the flags that [Listen] reads beside --listen.
func TLSFlags() []cli.Flag {
	return []cli.Flag{
		String("tls-cert", "", "certificate `FILE`; turns on HTTPS and HTTP/2"),
		String("tls-key", "", "key `FILE` for --tls-cert"),
	}
}

// A Listener is an open port that is not served yet.
type Listener struct {
	net.Listener
	tls *tls.Config
}

// Listen opens the address in --listen.
func Listen(c *cli.Command) (*Listener, error) {
	l := &Listener{}
	if certFile, keyFile := c.String("tls-cert"), c.String("tls-key"); certFile != "" || keyFile != "" {
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("load --tls-cert and --tls-key: %w", err)
		}
		l.tls = &tls.Config{Certificates: []tls.Certificate{cert}}
	}
	var err error
	if l.Listener, err = net.Listen("tcp", c.String("listen")); errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop what is there, or choose another port with --listen", c.String("listen"))
	} else if err != nil {
		return nil, fmt.Errorf("%w; --listen takes HOST:PORT, such as %s", err, DefaultListen)
	}
	return l, nil
}

// URL is where this machine reaches l.
func (l *Listener) URL() string {
	address := *l.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if l.tls != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// Serve serves handler until ctx ends. Then it calls drain, if set, and gives
// the requests under way a moment to finish.
func (l *Listener) Serve(ctx context.Context, handler http.Handler, log *slog.Logger, drain func()) error {
	server := &http.Server{Handler: handler, TLSConfig: l.tls, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, WriteTimeout: wire.WriteTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
	served := make(chan error, 1)
	go func() {
		if l.tls != nil {
			served <- server.ServeTLS(l.Listener, "", "")
		} else {
			served <- server.Serve(l.Listener)
		}
	}()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	log.Info("shutting down")
	if drain != nil {
		drain()
	}
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(patience) != nil {
		_ = server.Close() // what is left is a client too slow to wait for
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// NewMetrics returns a registry with the Go runtime's and the process's metrics.
func NewMetrics() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}
