//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// An entrant is a server and a transport, with the flags that follow them.
type entrant string

const (
	relaySSE, relayWS           entrant = "relay sse", "relay ws"
	relayGzip                   entrant = "relay sse -gzip"
	centrifugoSSE, centrifugoWS entrant = "centrifugo sse", "centrifugo ws"
	nchanSSE, nchanWS           entrant = "nchan sse", "nchan ws"
	nchanOpaque                 entrant = "nchan sse -opaque"
	natsWS, upstreamSSE         entrant = "nats ws", "upstream sse"
)

var (
	withHistory = []entrant{relaySSE, relayWS, centrifugoSSE, centrifugoWS, nchanSSE, nchanWS}
	everyone    = append(slices.Clone(withHistory), natsWS, upstreamSSE)
)

// heats lists who runs each workload.
var heats = []struct {
	workload string
	entrants []entrant
}{
	{"batch", append(slices.Clone(everyone), relayGzip, nchanOpaque)},
	{"storm", []entrant{relaySSE, relayWS, centrifugoWS, nchanSSE, natsWS}},
	{"single", everyone},
	{"catchup", withHistory},
	{"idle", everyone},
	{"many", everyone},
	{"ingest50", []entrant{relaySSE, centrifugoWS, nchanSSE, natsWS, upstreamSSE}},
	{"ingest1", []entrant{relaySSE, centrifugoWS, nchanSSE, natsWS, upstreamSSE}},
}

// results holds every round's result, by workload and entrant.
type results map[string]map[entrant][]result

// compare interleaves the rounds, so that drift in the machine hits all alike.
func compare(o options, rounds int, chart string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	all := results{}
	for round := range rounds {
		for _, heat := range heats {
			if o.workload != "" && o.workload != heat.workload {
				continue
			}
			if all[heat.workload] == nil {
				all[heat.workload] = map[entrant][]result{}
			}
			for _, e := range heat.entrants {
				words := strings.Fields(string(e))
				cmd := exec.Command(self, append([]string{"-tools", o.tools, "-seed", fmt.Sprint(o.seed + uint64(round)),
					"-workload", heat.workload, "-target", words[0], "-transport", words[1]}, words[2:]...)...)
				line, runErr := cmd.Output()
				fmt.Fprintf(os.Stderr, "%s", line)
				// A peer that falls behind still counts with what it delivered. We may not.
				var res result
				if err := json.Unmarshal(line, &res); err != nil || res.Error != "" || runErr != nil && words[0] == "relay" {
					if words[0] == "relay" {
						return fmt.Errorf("%s on %s failed: %s", e, heat.workload, res.Error)
					}
					continue
				}
				all[heat.workload][e] = append(all[heat.workload][e], res)
			}
		}
	}
	printTable(os.Stdout, all)
	if chart == "" {
		return nil
	}
	return os.WriteFile(chart, drawChart(all), 0o644)
}

// median returns an entrant's middle figure, or 0 if it has none.
func (all results) median(workload string, e entrant, figure func(result) float64) float64 {
	var figures []float64
	for _, res := range all[workload][e] {
		figures = append(figures, figure(res))
	}
	if slices.Sort(figures); len(figures) == 0 {
		return 0
	}
	return (figures[len(figures)/2] + figures[(len(figures)-1)/2]) / 2
}
