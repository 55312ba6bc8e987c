package app

import (
	"context"

	"decant/internal/reason"
	"decant/rewrite"
)

func (a *App) decide(ctx context.Context, request rewrite.Request) *rewrite.Decision {
	if !a.config.Rewrite {
		return rewrite.Refuse(reason.RewriteDisabled.Errorf("Decant runs with --rewrite=false"))
	}
	if err := a.catalog.Unread(); err != nil {
		return rewrite.Refuse(reason.FreshnessUnknown.Errorf("%v", err))
	}
	return rewrite.Decide(ctx, request, a.monitor.Table)
}
