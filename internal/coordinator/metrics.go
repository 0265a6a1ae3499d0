package coordinator

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	envelopes, refolds prometheus.Counter
	writes             *prometheus.CounterVec
	live               prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	return &metrics{
		envelopes: with.NewCounter(prometheus.CounterOpts{Name: "scenerelay_coordinator_envelopes_total",
			Help: "Envelopes that the coordinator has followed."}),
		refolds: with.NewCounter(prometheus.CounterOpts{Name: "scenerelay_coordinator_refolds_total",
			Help: "Runs that were folded again from the log."}),
		writes: with.NewCounterVec(prometheus.CounterOpts{Name: "scenerelay_coordinator_writes_total",
			Help: "Writes of run state, by outcome: stored, deleted, conflict or failed."}, []string{"outcome"}),
		live: with.NewGauge(prometheus.GaugeOpts{Name: "scenerelay_coordinator_live_runs",
			Help: "Runs whose fold is in memory."}),
	}
}
