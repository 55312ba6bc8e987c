package app

import (
	"context"
	"time"

	"decant/internal/plan"
	"decant/internal/reason"
	"decant/rewrite"
)

// decide plans a request, and gives a plan only for a table that is confirmed unchanged.
func (a *App) decide(ctx context.Context, request rewrite.Request) *rewrite.Decision {
	if !a.config.Rewrite {
		return rewrite.Refuse(reason.RewriteDisabled.Errorf("Decant runs with --rewrite=false"))
	}
	if err := a.catalog.Unread(); err != nil {
		return rewrite.Refuse(reason.FreshnessUnknown.Errorf("%v", err))
	}
	decision := rewrite.Decide(ctx, request, a.monitor.Table)
	plan := decision.Plan
	if plan == nil {
		return decision // so a query that no view serves never waits
	}
	err := a.confirm(ctx, plan, request.Options.Timeout())
	if err != nil {
		return rewrite.Refuse(err)
	}
	if plan.Confirmed() {
		return decision
	}
	// The check may have found a change, so the plan is made again.
	decision = rewrite.Decide(ctx, request, a.monitor.Table)
	if decision.Plan != nil && !decision.Plan.Confirmed() {
		return rewrite.Refuse(reason.FreshnessUnknown.Errorf("table %s is changing", plan.Table))
	}
	return decision
}

// confirm leaves most of the caller's timeout, if there is one, to the query.
func (a *App) confirm(ctx context.Context, plan *plan.Plan, timeout time.Duration) error {
	if timeout > 0 && !plan.Confirmed() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout/4)
		defer cancel()
	}
	return a.monitor.Confirm(ctx, plan.MainView().Base, plan.Need)
}
