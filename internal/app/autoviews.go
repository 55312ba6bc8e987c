package app

import (
	"decant/internal/autoviews"
	"decant/internal/autoviews/policy"
	"decant/internal/pinot"
	"decant/internal/verify"
	"decant/web"
)

// wireAutoViews comes after the advisor. Without --auto-views, the statements about automatic views still run.
func (a *App) wireAutoViews(p *parts, settings *settings, controller *web.Config) {
	self := pinot.Identity{}
	if settings.pinot.Authorization != "" {
		self["Authorization"] = []string{settings.pinot.Authorization}
	}
	const pollsPerRound = 5
	manager := autoviews.New(autoviews.Config{
		Budget: policy.Bytes(a.config.AutoViews), Interval: pollsPerRound * a.config.PollInterval, Self: self,
		Client: a.client, Catalog: a.catalog, Monitor: a.monitor, Refresher: p.refresher, Rights: p.rights, Statements: p.statements,
		Traffic: controller.Traffic, Advisor: controller.Advisor.Advisor, Verifier: verify.New(a.verifying(p)), Now: a.config.Now, Log: a.config.Log,
	})
	p.loops = append(p.loops, manager.Serve)
	p.statements.Extensions = append(p.statements.Extensions, manager)
	controller.AutoViews = manager
}
