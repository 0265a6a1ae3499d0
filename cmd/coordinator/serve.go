package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/coordinator"
	"github.com/scenerelay/scenerelay/internal/github"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "Keep the state of every run, and report it to GitHub",
		Description: `A cluster needs at least one, and may run several. A relay without --nats has its own.

Examples:
  coordinator serve --nats nats://127.0.0.1:4222
  coordinator serve --nats nats://nats-1:4222,nats://nats-2:4222 --listen :4781 \
    --public-url https://scenes.example.com \
    --github-token-file github.token --github-secret-file webhook.secret`,
		Flags: slices.Concat(app.NATSFlags("`URLS` of the cluster's NATS servers"), []cli.Flag{
			app.Int("replicas", 0, "`N` copies of the store, as on the relays (default: 3 in a NATS cluster, else 1)"),
			app.String("listen", "", "`ADDRESS` for /healthz, /readyz, /metrics and GitHub's webhook (default: none)"),
			app.String("public-url", "", "the `URL` at which people reach the relays, for links"),
		}, app.TLSFlags(), app.CoordinatorFlags(), app.LogFlags()),
		Action: serve,
	}
}

func serve(ctx context.Context, c *cli.Command) (err error) {
	log, err := app.Logger(c)
	if err != nil {
		return err
	}
	options, err := app.CoordinatorOptions(c)
	if err != nil {
		return err
	}
	store, err := app.HubOptions(c)
	switch {
	case err != nil:
		return err
	case c.Args().Present():
		return fmt.Errorf("serve takes no arguments, but got %q; see `coordinator serve --help`", c.Args().First())
	case store.URL == "":
		return errors.New("name the cluster with --nats; `relay serve` without --nats has its own coordinator")
	case options.GitHub != nil && c.String("listen") == "":
		return errors.New("GitHub's webhook needs an address; add --listen, such as :4781")
	}
	var listener *app.Listener
	if c.String("listen") != "" {
		if listener, err = app.Listen(c); err != nil {
			return err
		}
		defer listener.Close()
	}

	metrics := app.NewMetrics()
	store.Logger, store.Metrics, store.Replicas = log, metrics, c.Int("replicas")
	hub, err := fanout.Open(store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hub.Close(ctx)) }()
	b := board.New(hub, log)
	co, err := coordinator.New(hub, b, log, metrics, options)
	if err != nil {
		return err
	}

	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks.Go(func() { b.Run(ctx) })
	tasks.Go(func() { co.Run(ctx) })
	if listener == nil {
		fmt.Println("The coordinator is running")
		<-ctx.Done()
		return nil
	}
	mux := app.Probes(co.Ready)
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("POST "+github.WebhookPath, co.ServeWebhook)
	fmt.Printf("The coordinator is listening on %s\n", listener.URL())
	return listener.Serve(ctx, mux, log, nil)
}
