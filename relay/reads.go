package relay

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/github"
)

// The sizes of a page of channels or runs.
const (
	defaultPage = 200
	largestPage = 1000
)

func (n *Node) readRoutes() []route {
	const get = http.MethodGet
	return []route{
		{get, "/api/channels", auth.View, n.listChannels, eventStream},
		{get, "/api/channels/ws", auth.View, n.homeSocket, 0},
		{get, "/c/{channel}/runs", auth.View, n.listRuns, 0},
		{get, "/c/{channel}/runs/{run}", auth.View, n.showRun, 0},
		{get, "/c/{channel}/runs/{run}/junit.xml", auth.View, n.exportJUnit, 0},
		{get, "/c/{channel}/teams", auth.View, n.listTeams, 0},
		// A delivery is signed, so it needs no token and may come through a tunnel.
		{http.MethodPost, github.WebhookPath, public, n.coordinator.ServeWebhook, anyHost},
	}
}

func pageLimit(r *http.Request) (int, error) {
	text := r.URL.Query().Get("limit")
	if text == "" {
		return defaultPage, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, fmt.Errorf("%w: limit must be a number from 1 to %d", errBadRequest, largestPage)
	}
	return min(limit, largestPage), nil
}

func (n *Node) awaitBoard(r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), joinPatience)
	defer cancel()
	return n.board.Await(ctx)
}

func (n *Node) listChannels(w http.ResponseWriter, r *http.Request) {
	w.Header().Add("Vary", "Accept")
	if wantsLive(r) {
		n.homeStream(w, r)
		return
	}
	limit, err := pageLimit(r)
	if err == nil {
		err = n.awaitBoard(r)
	}
	if err != nil {
		refuse(w, r, err)
		return
	}
	tiles, next := n.board.Tiles(auth.From(r.Context()).Channels.Matches, r.URL.Query().Get("after"), limit)
	writeJSON(w, http.StatusOK, struct {
		Channels []jsontext.Value `json:"channels"`
		Next     string           `json:"next,omitzero"`
		Stale    bool             `json:"stale,omitzero"`
	}{tiles, next, n.board.Stale(r.Context())})
}

func runQuery(r *http.Request) (q board.Query, err error) {
	query := r.URL.Query()
	q.ID, q.Revision = query.Get("id"), query.Get("revision")
	if after := query.Get("after"); after != "" {
		if q.After, err = strconv.ParseUint(after, 10, 64); err != nil {
			return q, fmt.Errorf(`%w: after must be the "next" of an earlier page`, errBadRequest)
		}
	}
	q.Limit, err = pageLimit(r)
	return q, err
}

func (n *Node) listRuns(w http.ResponseWriter, r *http.Request) {
	q, err := runQuery(r)
	var history *board.History
	if err == nil {
		history, err = n.board.History(r.Context(), auth.From(r.Context()).Channel)
	}
	if err != nil {
		refuse(w, r, err)
		return
	}
	writeJSON(w, http.StatusOK, history.Page(q))
}

// report answers r itself if it returns nil.
func (n *Node) report(w http.ResponseWriter, r *http.Request) *board.Report {
	report, err := n.board.Report(r.Context(), fanout.RunID{Channel: auth.From(r.Context()).Channel, Run: pathValue(r, "run")})
	if err != nil {
		refuse(w, r, err)
	}
	return report
}

func (n *Node) showRun(w http.ResponseWriter, r *http.Request) {
	if report := n.report(w, r); report != nil {
		if r.URL.Query().Has("failures") {
			report.KeepFailures()
		}
		writeJSON(w, http.StatusOK, report)
	}
}

func (n *Node) exportJUnit(w http.ResponseWriter, r *http.Request) {
	if report := n.report(w, r); report != nil {
		w.Header().Set("Content-Type", "application/xml; charset=utf-8")
		_ = report.WriteJUnit(w) // the client may have gone
	}
}

// listTeams prefers the box's own list, which it has before its first run.
func (n *Node) listTeams(w http.ResponseWriter, r *http.Request) {
	channel := auth.From(r.Context()).Channel
	history, err := n.board.History(r.Context(), channel)
	if err != nil {
		refuse(w, r, err)
		return
	}
	names := n.board.Owner(channel).Teams
	if len(names) == 0 {
		names = history.Teams()
	}
	type team struct {
		Name string `json:"name"`
	}
	teams := slices.Grow([]team(nil), len(names))
	for _, name := range names {
		teams = append(teams, team{name})
	}
	writeJSON(w, http.StatusOK, map[string][]team{"teams": teams})
}
