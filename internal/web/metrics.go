package web

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ol-agent/ol-agent/internal/pipeline"
	"github.com/ol-agent/ol-agent/internal/version"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

type metrics struct {
	registry   *prometheus.Registry
	events     *prometheus.CounterVec
	extraction prometheus.Histogram
	extracted  prometheus.Counter
	timeouts   prometheus.Counter
	problems   *prometheus.CounterVec
}

func newMetrics(status func() status) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		events: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ol_agent_events_total", Help: "Attempts at sending an event.",
		}, []string{"destination", "type", "result"}),
		extraction: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "ol_agent_extraction_seconds", Help: "The time that extraction takes for a batch of tries.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		extracted: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "ol_agent_extractions_total", Help: "Starts and ends of tries that went through extraction.",
		}),
		timeouts: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "ol_agent_extraction_timeouts_total", Help: "Extractions that ran out of time.",
		}),
		problems: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ol_agent_extraction_problems_total", Help: "Things that extraction could not work out.",
		}, []string{"kind"}),
	}
	m.registry.MustRegister(m.events, m.extraction, m.extracted, m.timeouts, m.problems,
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { m.collect(status(), out) }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// A gzip writer would cost the idle agent more memory than the text that it saves.
func (m *metrics) metricsHandler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// Attempted counts an attempt at a message.
func (m *metrics) Attempted(destination string, event lineage.EventType, outcome transport.Outcome) {
	m.events.WithLabelValues(destination, string(cmp.Or(event, "OTHER")), outcome.String()).Inc()
}

// Measure returns an extractor whose time and problems are counted.
func (m *metrics) Measure(extractor pipeline.Extractor) pipeline.Extractor {
	return measured{m, extractor}
}

type measured struct {
	*metrics
	inner pipeline.Extractor
}

func (m measured) Extract(ctx context.Context, reports []*lineage.Report) error {
	began := time.Now()
	if err := m.inner.Extract(ctx, reports); err != nil {
		return err
	}
	m.extraction.Observe(time.Since(began).Seconds())
	m.extracted.Add(float64(len(reports)))
	for _, report := range reports {
		for _, problem := range report.Lineage.Problems {
			if m.problems.WithLabelValues(string(problem.Kind)).Inc(); problem.Kind == lineage.TimedOut {
				m.timeouts.Inc()
			}
		}
	}
	return nil
}

func (m *metrics) collect(now status, out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("ol_agent_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	gauge("build_info", "The agent's version.", 1, prometheus.Labels{"version": version.Version})
	gauge("healthy", "1 while /healthz passes.", number(len(now.Faults) == 0), nil)
	gauge("active", "1 unless the agent is standing by or switched off.", number(now.Active), nil)
	if now.Active {
		gauge("lag_seconds", "The time since the agent last had read all that Airflow had written.", now.Lag.Seconds(), nil)
		gauge("open_runs", "DAG runs that are being watched.", float64(now.Reading.OpenRuns), nil)
		gauge("pending_reports", "Starts and ends that are read, and not yet in the outbox.", float64(now.Reading.Pending), nil)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	aside, err := now.setAside(ctx)
	for _, destination := range now.Destinations {
		labels := prometheus.Labels{"destination": destination.Destination}
		if err == nil {
			gauge("set_aside_events", "Events that the destination refused.", float64(aside[destination.Destination]), labels)
		}
		if !destination.Sending {
			continue
		}
		var age time.Duration
		if destination.Waiting > 0 && !destination.Oldest.IsZero() {
			age = time.Since(destination.Oldest)
		}
		gauge("queue_events", "Events in the outbox.", float64(destination.Waiting), labels)
		gauge("queue_age_seconds", "How long the oldest of them has waited.", age.Seconds(), labels)
		gauge("destination_held", "1 while the destination refuses everything, as with 401, 403 or 404.", number(destination.Held), labels)
	}
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
