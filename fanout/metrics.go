package fanout

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics never name a channel: they are served without a token.
type metrics struct {
	stored, offered, duplicates, shared, conflicts, reads, repairs prometheus.Counter
	queued, feeds, storeBytes                                      prometheus.Gauge
	commitSeconds, deliverySeconds                                 prometheus.Histogram
	removed, commands                                              *prometheus.CounterVec
}

func newMetrics(r prometheus.Registerer) *metrics {
	auto := promauto.With(r)
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: "scenerelay_" + name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return auto.NewGauge(prometheus.GaugeOpts{Name: "scenerelay_" + name, Help: help})
	}
	latency := func(name, help string) prometheus.Histogram {
		return auto.NewHistogram(prometheus.HistogramOpts{Name: "scenerelay_" + name, Help: help,
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 16)})
	}
	return &metrics{
		stored:          counter("events_stored_total", "Events that this relay added to the log."),
		offered:         counter("events_offered_total", "Live events times the viewers of their channel."),
		duplicates:      counter("events_duplicate_total", "Events dropped because they were already stored."),
		shared:          counter("appends_shared_total", "Appends that shared a sync with those of other channels."),
		conflicts:       counter("append_conflicts_total", "Appends redone because another relay wrote first."),
		reads:           counter("store_reads_total", "Requests to read from the store."),
		repairs:         counter("feed_repairs_total", "Times that a feed read missed live messages from the store."),
		queued:          gauge("queue_bytes", "Bytes of events waiting for the store."),
		feeds:           gauge("feeds", "Channels that are being watched on this relay."),
		storeBytes:      gauge("store_bytes", "Size of one replica of the log."),
		commitSeconds:   latency("commit_seconds", "Time from accepting events to their being synced."),
		deliverySeconds: latency("delivery_seconds", "Time from storing events to offering them to the last live viewer."),
		removed: auto.NewCounterVec(prometheus.CounterOpts{Name: "scenerelay_runs_removed_total",
			Help: "Runs that this relay removed."}, []string{"reason"}),
		commands: auto.NewCounterVec(prometheus.CounterOpts{Name: "scenerelay_commands_total",
			Help: "Commands sent from this process, by how they ended."}, []string{"type", "outcome", "reason"}),
	}
}
