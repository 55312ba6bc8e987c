package app

import (
	"context"
	"path/filepath"

	"decant/broker"
	"decant/internal/advisor"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/web"
)

// wireAdvisor logs the traffic of callers with rights, for the advisor and the UI.
func (a *App) wireAdvisor(p *parts, controller *web.Config) {
	log, file := traffic.New(a.catalog.Snapshot, a.config.Now), filepath.Join(a.config.DataDir, "traffic.json")
	if err := log.Load(file); err != nil {
		a.config.Log.Warn("cannot read the shapes of earlier queries; starting without them", "error", err)
	}
	p.loops = append(p.loops, func(ctx context.Context) { log.Run(ctx, file, a.config.Log) })
	p.queries.Observers = append(p.queries.Observers, func(outcome broker.Outcome) {
		if !outcome.Admitted {
			return
		}
		query := traffic.Query{SQL: outcome.SQL, Request: outcome.Request, Took: outcome.Took, Miss: outcome.Miss, RowsSaved: outcome.RowsSaved()}
		query.BrokerAnswered = outcome.BrokerAnswered
		if outcome.Miss == nil {
			for _, read := range outcome.Plan.Views() {
				query.Views = append(query.Views, read.View)
			}
		}
		if outcome.Shadowed != nil { // so that the advisor does not call its views unused
			for _, read := range outcome.Shadowed.Views() {
				log.NoteRead(read.View.ID)
			}
		}
		log.Note(query)
	})
	p.queries.ReadByName = log.NoteRead
	controller.Advisor = &advisor.Live{Advisor: advisor.New(a.client, a.config.Now), Traffic: log, Catalog: a.catalog, Rights: p.rights}
	controller.Traffic = log
	p.statements.Extensions = append(p.statements.Extensions, controller.Advisor)
}

// Cluster is where the flags say that Pinot is, for a command that does not serve.
func (c Config) Cluster() (pinot.Config, error) {
	settings, err := c.parse()
	if err != nil {
		return pinot.Config{}, err
	}
	return settings.pinot, nil
}
