package ddl

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

func (x *Executor) explain(ctx context.Context, request Request, script *sql.Script, s *sql.ExplainRewrite) (*Result, error) {
	if script.NotBasic != nil {
		miss := rewrite.NotBasic(script.NotBasic)
		return explained("EXPLAIN_REWRITE", rewrite.Refuse(miss).Explain(nil)), nil
	}
	query := rewrite.Request{
		Select: s.Query, Database: request.Database, Now: x.Now(),
		Options: rewrite.ReadOptions(script.Options, request.QueryOptions, request.MultiStageRoute),
	}
	if table, err := query.Table(); err == nil {
		if err := x.mayRead(ctx, request.Caller, table); err != nil {
			return nil, err
		}
	}
	decision := x.Decide(ctx, query)
	// A view may read other tables besides the query's.
	decision.Verdicts = slices.DeleteFunc(decision.Verdicts, func(verdict rewrite.Verdict) bool {
		view := x.Catalog.Snapshot().Named(verdict.View)
		return view == nil || !view.HasStates() && x.maySeeView(ctx, request.Caller, view) != nil
	})
	return explained("EXPLAIN_REWRITE", decision.Explain(nil)), nil
}

func explained(operation string, steps []rewrite.Step) *Result {
	result := &Result{
		Status: http.StatusOK, Columns: []string{"step", "subject", "detail"},
		Reply: Reply{Operation: operation, Message: steps[0].Kind + " " + steps[0].Subject, Plan: steps},
	}
	for _, step := range steps {
		result.Rows = append(result.Rows, []pinot.Value{pinot.Text(step.Kind), pinot.Text(step.Subject), pinot.Text(step.Detail)})
	}
	return result
}

// explainCreate says how a view would be divided and read, and creates nothing.
func (x *Executor) explainCreate(ctx context.Context, request Request, s *sql.CreateView) (*Result, error) {
	name, inputs, err := x.authorize(ctx, request, s)
	if err == nil && s.Plain {
		err = invalid("a plain view is not stored, so there is nothing to explain; write EXPLAIN CREATE MATERIALIZED VIEW")
	}
	if err != nil {
		return nil, err
	}
	view, warnings, err := x.compile(ctx, s, name, inputs)
	if err != nil {
		return nil, err
	}
	steps := []rewrite.Step{describeBuckets(view)}
	tables, views := x.Catalog.Snapshot().Sources(view.Inputs()...)
	for _, read := range views {
		tables = append(tables, read.Name)
	}
	for _, input := range tables {
		steps = append(steps, rewrite.Step{Kind: "input", Subject: string(input), Detail: x.describeChange(view, input)})
	}
	if view.HasStates() {
		steps = append(steps, rewrite.Step{Kind: "reads", Subject: "by name and by rewriting", Detail: "the view stores states that can be merged"})
	} else {
		engine := map[bool]string{false: "single-stage", true: "multi-stage"}[view.MultiStage]
		steps = append(steps, rewrite.Step{Kind: "reads", Subject: "by name", Detail: "the view stores the rows that Pinot's " + engine + " engine gives"})
	}
	for _, warning := range warnings {
		steps = append(steps, rewrite.Step{Kind: "warning", Detail: warning})
	}
	return explained("EXPLAIN_CREATE", steps), nil
}

func describeBuckets(view *catalog.View) rewrite.Step {
	step := rewrite.Step{Kind: "ONE_BUCKET", Subject: string(view.Name), Detail: "no key divides time into steps"}
	if view.Time != nil {
		step.Kind, step.Subject = "SPLIT_BY_TIME", fmt.Sprintf("%s.%s in buckets of %v", view.Base, view.Time.Column.Name, view.Bucket)
		step.Detail = fmt.Sprintf("each group lies within one step of %v", view.Time.Grain)
	}
	if !view.HasStates() {
		step.Detail = view.Division
	}
	return step
}

func (x *Executor) describeChange(view *catalog.View, input pinot.TableName) string {
	divides := view.Time != nil && input == view.Base
	if !view.HasStates() {
		others, _ := x.Catalog.Snapshot().Sources(view.WholeInputs...)
		divides = divides && !slices.Contains(others, input)
	}
	if divides {
		return "a change rebuilds the buckets that it touches"
	}
	return "a change rebuilds the whole view"
}
