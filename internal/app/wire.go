package app

import (
	"context"
	"net/http"
	"time"

	"decant/broker"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/access/rights"
	"decant/internal/byname"
	"decant/internal/ddl"
	"decant/internal/ddl/apply"
	"decant/internal/exec"
	"decant/internal/metrics"
	"decant/internal/pinot"
	"decant/internal/pipeline"
	"decant/internal/report"
	"decant/internal/sink"
	"decant/internal/storage/memory"
	"decant/refresh"
	"decant/web"
)

// parts is what serves queries and statements, for the features that build on it.
type parts struct {
	refresher  *refresh.Refresher
	access     *access.Checker
	rights     *rights.Guard
	statements *ddl.Executor
	queries    *broker.Endpoint
	sinks      *sink.Manager
	metrics    *metrics.Metrics
	memory     *memory.Store
	reports    *report.Reporter
	// loops run from when all is wired until the App closes.
	loops []func(context.Context)
}

func (a *App) wire(ctx context.Context, settings *settings) (queries, admin http.Handler, err error) {
	p := a.wireCore(settings)
	a.wireVerifier(p)
	a.wireLabeler(p)
	controller := web.Config{
		Client: a.client, Catalog: a.catalog, Monitor: a.monitor, Refresher: p.refresher,
		Statements: p.statements, Rights: p.rights, Queries: p.queries, Advertise: settings.advertise, Log: a.config.Log,
	}
	a.wireAdvisor(p, &controller)
	a.wireAutoViews(p, settings, &controller)
	if err := a.wireSinks(p); err != nil {
		return nil, nil, err
	}
	a.wireReports(p, &controller)
	for _, loop := range p.loops {
		a.running.Go(func() { loop(ctx) })
	}
	own := map[string]http.Handler{"/metrics": a.serveMetrics(p), "/definitions": http.HandlerFunc(p.queries.ServeDefinitions)}
	own[apply.Route] = &apply.Planner{Statements: p.statements, Sinks: p.sinks}
	rest := web.Routes(controller, a.adminHealth(p))
	admin = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler, ok := own[r.URL.Path]; ok {
			handler.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
	return p.queries.Routes(a.health), admin, nil
}

const leasePatience = 10 * time.Second

func (a *App) wireCore(settings *settings) *parts {
	config, now, log := a.config, a.config.Now, a.config.Log
	a.monitor = freshness.NewMonitor(freshness.Config{
		Client: a.client, Catalog: a.catalog, ZooKeeper: config.ZK, DiscoverZooKeeper: config.DiscoverZK, ZooKeeperTLS: settings.zkTLS,
		PollInterval: config.PollInterval, Wait: config.FreshnessWait, Now: now, Log: log,
	})
	counters := metrics.New()
	refreshing := refresh.Config{
		Client: a.client, Catalog: a.catalog, Monitor: a.monitor, Cron: settings.cron, Concurrency: config.RefreshConcurrency,
		Debounce: config.Debounce, BuildTimeout: config.BuildTimeout, Grace: config.PartGrace, Built: counters.Built, Now: now, Log: log,
	}
	if config.ZK != "" { // only then can there be other instances
		refreshing.LeasePatience = leasePatience
	}
	p := &parts{refresher: refresh.New(refreshing), access: access.NewChecker(a.client, now), metrics: counters}
	a.closers = append(a.closers, p.access.Close)
	p.rights = &rights.Guard{Client: a.client, Catalog: a.catalog, Access: p.access}
	summaries := pipeline.NewSummaries(a.catalog, a.monitor)
	hot := memory.NewStore(memory.Config{
		Budget: int64(config.Memory), Load: memory.LoadFrom(a.client, a.settingsOf), Ask: a.client.Query, Now: now, Log: log,
		Views: summaries.Loadable,
	})
	p.memory = hot
	executor := exec.New(exec.Config{
		Client: a.client, Access: p.access, Memory: hot, Budget: exec.DefaultBudget,
		PartMissing: p.refresher.Suspect, Monitor: a.monitor, Now: now, Log: log,
	})
	views := &byname.Reader{Config: byname.Config{
		Client: a.client, Monitor: a.monitor, Access: p.access, Upkeep: p.refresher, Executor: executor, Now: now,
	}}
	answering := pipeline.New(pipeline.Config{
		Catalog: a.catalog, Monitor: a.monitor, Access: p.access, Executor: executor, Views: views, Summaries: summaries,
		NoRewrite: !config.Rewrite, Shadow: config.Shadow, LearnCosts: config.LearnCosts, Log: log,
	})
	p.statements = &ddl.Executor{
		Client: a.client, Catalog: a.catalog, Monitor: a.monitor, Refresher: p.refresher, Rights: p.rights, Pipeline: answering, Now: now, Log: log,
	}
	p.queries = broker.New(broker.Config{
		Client: a.client, Catalog: a.catalog, Access: p.access, Pipeline: answering, Statements: p.statements, Now: now, Log: log,
		Origins: settings.origins, NoDDLOnBroker: !config.DDLOnBroker, AdminPort: a.adminPort,
		Observers: []broker.Observer{counters.Query},
	})
	p.loops = []func(context.Context){a.discoverBrokers, a.client.WatchBrokers, a.followCatalog, a.monitor.Run, p.refresher.Run, hot.Run, executor.LoadExtracts}
	return p
}

// settingsOf gives the brokers' settings for a table, or nil until they are known.
func (a *App) settingsOf(name pinot.TableName) *pinot.Settings {
	table := a.monitor.Table(name)
	if table != nil {
		return table.Settings
	}
	return nil
}
