//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A column is one server. A peer is shown on its better transport.
type column struct {
	name     string
	entrants []entrant
}

var (
	ours  = []column{{"Scenerelay, SSE", []entrant{relaySSE}}, {"Scenerelay, WebSocket", []entrant{relayWS}}}
	peers = []column{{"Centrifugo", []entrant{centrifugoSSE, centrifugoWS}}, {"nchan", []entrant{nchanSSE, nchanWS}},
		{"NATS WebSocket", []entrant{natsWS}}, {"scenetest's hub", []entrant{upstreamSSE}}}
)

// A row is one figure, and the target that our worse transport must meet.
type row struct {
	label, workload string
	figure          func(result) float64
	lowIsGood       bool
	// transport, if set, keeps only the entrants that use it.
	transport string
	// The target is a figure of our own, or else a ratio to a rival; "" is the best peer.
	limit, ratio float64
	rival        string
}

func rate(r result) float64     { return r.PerCPU / 1000 }
func p99(r result) float64      { return r.P99 }
func wireSize(r result) float64 { return r.WireBytes }
func kibEach(r result) float64  { return r.RSSPerViewer / 1024 }

var rows = []row{
	{label: "`batch`, rate", workload: "batch", figure: rate, ratio: 3},
	{label: "`batch`, p99 ms", workload: "batch", figure: p99, lowIsGood: true, ratio: 0.5},
	{label: "`batch`, bytes an event", workload: "batch", figure: wireSize, lowIsGood: true},
	{label: "`storm`, rate", workload: "storm", figure: rate, ratio: 3},
	{label: "`storm`, p99 ms", workload: "storm", figure: p99, lowIsGood: true},
	{label: "`single`, rate", workload: "single", figure: rate, ratio: 1.2},
	{label: "`single`, p99 ms", workload: "single", figure: p99, lowIsGood: true},
	{label: "`catchup`, ms", workload: "catchup", figure: p99, lowIsGood: true, ratio: 0.25},
	{label: "`idle`, KiB a viewer, SSE", workload: "idle", figure: kibEach, lowIsGood: true, transport: "sse", limit: 6},
	{label: "`idle`, KiB a viewer, WebSocket", workload: "idle", figure: kibEach, lowIsGood: true, transport: "ws", limit: 9},
	{label: "`many`, rate", workload: "many", figure: rate, ratio: 1.5, rival: "Centrifugo"},
	{label: "`many`, p99 ms", workload: "many", figure: p99, lowIsGood: true},
	{label: "`ingest50`, rate", workload: "ingest50", figure: rate, ratio: 3, rival: "Centrifugo"},
	{label: "`ingest1`, rate", workload: "ingest1", figure: rate, ratio: 3, rival: "scenetest's hub"},
}

// figures returns the medians of the entrants that ran, best first.
func (r row) figures(all results, columns ...column) (figures []float64) {
	for _, c := range columns {
		for _, e := range c.entrants {
			if f := all.median(r.workload, e, r.figure); f != 0 && strings.HasSuffix(string(e), r.transport) {
				figures = append(figures, f)
			}
		}
	}
	if slices.Sort(figures); !r.lowIsGood {
		slices.Reverse(figures)
	}
	return figures
}

func (r row) verdict(all results) string {
	rivals, name := peers, "the best peer"
	if r.rival != "" {
		rivals, name = slices.DeleteFunc(slices.Clone(peers), func(c column) bool { return c.name != r.rival }), r.rival
	}
	mine, theirs := r.figures(all, ours...), r.figures(all, rivals...)
	switch {
	case len(mine) > 0 && r.limit > 0:
		return fmt.Sprintf("at most %v: %s", r.limit, met(mine[len(mine)-1] <= r.limit))
	case len(mine) == 0 || len(theirs) == 0 || r.ratio == 0:
		return ""
	}
	ratio := mine[len(mine)-1] / theirs[0]
	return fmt.Sprintf("%vx %s: %.2fx, %s", r.ratio, name, ratio, met(r.lowIsGood == (ratio <= r.ratio)))
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "**missed**"
}

func number(f float64) string {
	if f < 20 {
		return fmt.Sprintf("%.1f", f)
	}
	return humanize.Comma(int64(f + 0.5))
}

func printTable(w io.Writer, all results) {
	columns := slices.Concat(ours, peers)
	fmt.Fprint(w, "| Workload |")
	for _, c := range columns {
		fmt.Fprintf(w, " %s |", c.name)
	}
	fmt.Fprintf(w, " Target |\n|---|%s---|\n", strings.Repeat("--:|", len(columns)))
	for _, r := range rows {
		if all[r.workload] == nil {
			continue
		}
		fmt.Fprintf(w, "| %s |", r.label)
		for _, c := range columns {
			if figures := r.figures(all, c); len(figures) > 0 {
				fmt.Fprint(w, " ", number(figures[0]))
			}
			fmt.Fprint(w, " |")
		}
		fmt.Fprintf(w, " %s |\n", r.verdict(all))
	}
	if bytes := all.median("batch", relayGzip, wireSize); bytes > 0 {
		fmt.Fprintf(w, "\n`batch` with gzip: %s bytes an event (at most 50: %s), at a rate of %s.\n", number(bytes), met(bytes <= 50), number(all.median("batch", relayGzip, rate)))
		fmt.Fprintf(w, "nchan, given each batch as one message with no ids inside: a rate of %s.\n", number(all.median("batch", nchanOpaque, rate)))
	}
}

// drawChart draws the rates of the batch workload as bars.
func drawChart(all results) []byte {
	const left, width, step = 170, 420, 30
	r, columns := rows[0], slices.Concat(ours, peers)
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="660" height="%d" font-family="sans-serif" font-size="14">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Thousands of events delivered per second of server CPU, to 1,000 viewers</text>
`, 50+step*len(columns))
	for i, c := range columns {
		figures, colour := r.figures(all, c), "#9aa3ad"
		if len(figures) == 0 {
			continue
		}
		if i < len(ours) {
			colour = "#2563eb"
		}
		y, bar := 42+step*i, int(width*figures[0]/r.figures(all, columns...)[0])
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="22" fill="%s"/><text x="%d" y="%[2]d">%[9]s</text>`+"\n",
			left-8, y+16, c.name, left, y, bar, colour, left+bar+6, number(figures[0]))
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
