package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"decant/internal/report"
)

var (
	catalogAge       = prometheus.NewDesc("decant_catalog_age_seconds", "Time since the catalog was read from ZooKeeper, or since the start.", nil, nil)
	needsRecovery    = prometheus.NewDesc("decant_catalog_needs_recovery", "1 while the catalog is lost or behind.", nil, nil)
	controllerUp     = prometheus.NewDesc("decant_controller_up", "1 while Pinot's controller answers.", nil, nil)
	answeringBrokers = prometheus.NewDesc("decant_brokers_up", "Brokers that answer.", nil, nil)
)

func collectCluster(all report.Everything) func(chan<- prometheus.Metric) {
	return func(out chan<- prometheus.Metric) {
		out <- gaugeOf(catalogAge, all.CatalogAge.Seconds())
		out <- gaugeOf(needsRecovery, one(all.Standing.NeedsRecovery()))
		out <- gaugeOf(controllerUp, one(all.Reach.Controller))
		out <- gaugeOf(answeringBrokers, float64(all.Reach.Answering))
	}
}
