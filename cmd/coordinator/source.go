package main

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/client"
)

// A list is quick, so a relay that takes longer is frozen. A report reads the whole run.
const (
	runsPatience   = 20 * time.Second
	reportPatience = 2 * time.Minute
)

// A source reads one channel's runs from relays, or else from a board of its own.
type source struct {
	channel string
	relays  *client.Client
	board   *board.Board
	close   func()
}

func openSource(ctx context.Context, route app.Route, channel string) (*source, error) {
	s := &source{channel: channel, relays: route.Relays, close: func() {}}
	if route.Hub == nil {
		return s, nil
	}
	if err := awaitHub(ctx, route.Hub); err != nil {
		return nil, err
	}
	s.board = board.New(route.Hub, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(ctx)
	var mirror sync.WaitGroup
	mirror.Go(func() { s.board.Run(ctx) })
	s.close = func() { cancel(); mirror.Wait() }
	return s, nil
}

func (s *source) get(ctx context.Context, route string, answer any) error {
	err := s.relays.Do(ctx, http.MethodGet, client.ChannelPath(s.channel, route), nil, answer)
	if ctx.Err() != nil {
		s.relays.Turn()
	}
	return err
}

func (s *source) runs(ctx context.Context, q board.Query) (page board.Page, _ error) {
	ctx, cancel := context.WithTimeout(ctx, runsPatience)
	defer cancel()
	if s.board == nil {
		err := s.get(ctx, "/runs?"+url.Values{"limit": {strconv.Itoa(q.Limit)}, "id": {q.ID}, "revision": {q.Revision}}.Encode(), &page)
		return page, err
	}
	history, err := s.board.History(ctx, s.channel)
	if err != nil {
		return page, err
	}
	return history.Page(q), nil
}

// failures returns a run's report with only what failed.
func (s *source) failures(ctx context.Context, run string) (report *board.Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	if s.board == nil {
		report = new(board.Report)
		return report, s.get(ctx, "/runs/"+url.PathEscape(run)+"?failures", report)
	}
	if report, err = s.board.Report(ctx, fanout.RunID{Channel: s.channel, Run: run}); err == nil {
		report.KeepFailures()
	}
	return report, err
}
