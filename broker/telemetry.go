package broker

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"varve/broker/replica"
)

// openTelemetry gives the node its own meter, and returns the handler that shows it.
func (n *Node) openTelemetry() (http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	n.meter = sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)).Meter("varve")
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}

// observeReplicas sums up the node's replicas at each scrape.
func observeReplicas(meter metric.Meter, replicas *replica.Set) error {
	count := func(holds func(replica.Status) bool) func(replica.Status) int64 {
		return func(s replica.Status) int64 {
			if holds(s) {
				return 1
			}
			return 0
		}
	}
	gauges := []struct {
		name, unit, description string
		value                   func(replica.Status) int64
	}{
		{"varve.replicas.held", "", "Replicas on this node.", func(replica.Status) int64 { return 1 }},
		{"varve.replicas.leading", "", "Partitions that this node leads.", count(func(s replica.Status) bool { return s.Leading })},
		{"varve.replicas.failed", "", "Replicas whose log is damaged or whose disk failed.", count(func(s replica.Status) bool { return s.Failure != nil })},
		{"varve.replicas.under_replicated", "", "Led partitions with a replica outside the ISR.",
			count(func(s replica.Status) bool { return s.Leading && len(s.State.ISR) < len(s.State.Replicas) })},
		{"varve.replicas.under_min_isr", "", "Led partitions whose ISR is below min.insync.replicas.",
			count(func(s replica.Status) bool { return s.Leading && len(s.State.ISR) < s.State.MinISR })},
		{"varve.log.size", "By", "Batches on this node's disk.", func(s replica.Status) int64 { return s.LocalBytes }},
		{"varve.log.unarchived", "By", "Batches of led, tiered partitions that are not yet in the bucket.", func(s replica.Status) int64 {
			if s.Leading && s.Tiered {
				return s.UnarchivedBytes
			}
			return 0
		}},
	}
	instruments, errs := make([]metric.Observable, len(gauges)), make([]error, len(gauges))
	for i, g := range gauges {
		instruments[i], errs[i] = meter.Int64ObservableGauge(g.name, metric.WithUnit(g.unit), metric.WithDescription(g.description))
	}
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		sums := make([]int64, len(gauges))
		for _, p := range replicas.Partitions() {
			status := p.Status()
			for i, g := range gauges {
				sums[i] += g.value(status)
			}
		}
		for i, sum := range sums {
			o.ObserveInt64(instruments[i].(metric.Int64Observable), sum)
		}
		return nil
	}, instruments...)
	return errors.Join(append(errs, err)...)
}
