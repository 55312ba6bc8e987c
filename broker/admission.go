package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
)

// defaultTimeout is the broker's.
const defaultTimeout = 10 * time.Second

// plan decides how views answer a query. It first checks the caller's rights, since
// planning tells of the views and takes work.
func (e *Endpoint) plan(req *request) (*plan.Plan, error) {
	verdict := e.screen(req)
	if errors.Is(verdict, pinot.ErrOverQuota) {
		return nil, reason.QuotaLow.Errorf("the caller's rights cannot be checked: %v", verdict)
	}
	if !access.LetIn(verdict) {
		return nil, verdict
	}
	decision := e.Decide(req.Context(), req.forPlanning())
	switch {
	case decision.Plan == nil:
		return nil, decision.Miss
	case verdict != nil:
		return nil, verdict
	}
	return decision.Plan, nil
}

// screen gives nil if the caller may read all of the query's table. It asks nothing, and
// gives nil too, where no view could answer: such queries must cost Pinot nothing more.
func (e *Endpoint) screen(req *request) error {
	base, _ := req.table.SplitType()
	if e.NoRewrite || len(e.Catalog.Snapshot().On(base)) == 0 {
		return nil
	}
	// The other half of the time is left for the original query.
	ctx, cancel := context.WithTimeout(req.Context(), cmp.Or(req.options.Timeout(), defaultTimeout)/2)
	defer cancel()
	verdict := e.Access.Screen(ctx, req.caller(), req.table)
	req.admitted, req.denied = verdict == nil, pinot.Denied(verdict)
	return verdict
}
