package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/app"
)

const (
	readyTimeout  = 2 * time.Second
	readyInterval = 100 * time.Millisecond
)

func readyCommand() *cli.Command {
	return &cli.Command{
		Name:  "ready",
		Usage: "Exit 0 if a relay, coordinator or NATS node is ready, or say why not",
		Description: `It reads /readyz, for images that have no curl and for rolling restarts.

Examples:
  relay ready
  relay ready --url http://127.0.0.1:8222 --wait 1m`,
		Flags: []cli.Flag{
			app.String("url", "http://"+app.DefaultListen, "the process's `URL`"),
			app.Duration("wait", 0, "how long to keep asking"),
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			if c.Args().Present() {
				return fmt.Errorf("unexpected argument %q; name the process with --url", c.Args().First())
			}
			url := strings.TrimSuffix(strings.TrimRight(c.String("url"), "/"), "/readyz") + "/readyz"
			if !strings.Contains(url, "://") {
				url = "http://" + url
			}
			for deadline := time.Now().Add(c.Duration("wait")); ; time.Sleep(readyInterval) {
				if err := askReady(ctx, url); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
					return err
				}
			}
		},
	}
}

func askReady(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fmt.Errorf("%w; check --url", err)
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return fmt.Errorf("nothing answered (%w); check --url", err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(res.Body, 1024))
		return fmt.Errorf("not ready: %s (HTTP %d)", strings.TrimSpace(string(why)), res.StatusCode)
	}
	fmt.Println("Ready")
	return nil
}
