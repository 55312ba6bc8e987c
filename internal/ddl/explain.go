package ddl

import (
	"context"
	"fmt"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

func explained(operation string, steps []rewrite.Step) *statement.Result {
	result := &statement.Result{
		Columns: []string{"step", "subject", "detail"},
		Reply:   statement.Reply{Operation: operation, Message: steps[0].Kind + " " + steps[0].Subject, Plan: steps},
	}
	for _, step := range steps {
		result.Rows = append(result.Rows, []pinot.Value{pinot.Text(step.Kind), pinot.Text(step.Subject), pinot.Text(step.Detail)})
	}
	return result
}

// explainCreate says how a view would be divided and read, and creates nothing.
func (x *Executor) explainCreate(ctx context.Context, request statement.Request, s *sql.CreateView) (*statement.Result, error) {
	name, inputs, err := x.authorize(ctx, request, s)
	if err == nil && s.Plain {
		err = invalid("a plain view is not stored, so there is nothing to explain; write EXPLAIN CREATE MATERIALIZED VIEW")
	}
	if err != nil {
		return nil, err
	}
	compiled, err := x.compile(ctx, s, name, inputs)
	if err != nil {
		return nil, err
	}
	view := compiled.View
	steps := []rewrite.Step{describeBuckets(view)}
	changes, err := x.explainUpkeep(ctx, view)
	if err != nil {
		return nil, err
	}
	steps = append(steps, changes...)
	if view.Finish != nil {
		steps = append(steps, rewrite.Step{Kind: "finish", Subject: "multi-stage engine", Detail: "each refresh computes the view's rows from the stored groups"})
	}
	if view.HasStates() {
		steps = append(steps, rewrite.Step{Kind: "reads", Subject: "by name and by rewriting", Detail: "the view stores states that can be merged"})
	} else {
		engine := "single-stage"
		if view.MultiStage {
			engine = "multi-stage"
		}
		steps = append(steps, rewrite.Step{Kind: "reads", Subject: "by name", Detail: "the view stores the rows that Pinot's " + engine + " engine gives"})
	}
	for _, warning := range compiled.Warnings {
		steps = append(steps, rewrite.Step{Kind: "warning", Detail: warning})
	}
	return explained("EXPLAIN_CREATE", steps), nil
}

func describeBuckets(view *catalog.View) rewrite.Step {
	step := rewrite.Step{Kind: "ONE_BUCKET", Subject: string(view.Name), Detail: "no key divides time into steps"}
	if view.Time != nil {
		step.Kind = "SPLIT_BY_TIME"
		step.Subject = fmt.Sprintf("%s.%s in buckets of %v", view.Base, view.Time.Column.Name, view.Bucket)
		step.Detail = fmt.Sprintf("each group lies within one step of %v", view.Time.Grain)
	}
	if !view.HasStates() {
		step.Detail = view.Division
	}
	return step
}
