package ddl

import (
	"context"
	"slices"

	"decant/internal/ddl/statement"
	"decant/internal/sql"
	"decant/rewrite"
)

func (x *Executor) explain(ctx context.Context, request statement.Request, script *sql.Script, s *sql.ExplainRewrite) (*statement.Result, error) {
	if script.NotBasic != nil {
		miss := rewrite.NotBasic(script.NotBasic)
		return explained("EXPLAIN_REWRITE", rewrite.Refuse(miss).Explain(nil)), nil
	}
	query := rewrite.Request{
		Select: s.Query, Database: request.Database, Now: x.Now(),
		Options: rewrite.ReadOptions(script.Options, request.QueryOptions, request.MultiStageRoute),
	}
	if table, err := query.Table(); err == nil {
		if err := x.Rights.Of(request.Caller).MayRead(ctx, table); err != nil {
			return nil, err
		}
	}
	decision := x.Decide(ctx, query)
	// A view may read other tables besides the query's.
	decision.Verdicts = slices.DeleteFunc(decision.Verdicts, func(verdict rewrite.Verdict) bool {
		view := x.Catalog.Snapshot().Named(verdict.View)
		return view == nil || !view.HasStates() && x.Rights.Of(request.Caller).MaySeeView(ctx, view) != nil
	})
	return explained("EXPLAIN_REWRITE", decision.Explain(nil)), nil
}
