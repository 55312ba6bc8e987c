package pipeline

import (
	"context"
	"fmt"
	"slices"

	"decant/internal/byname"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/rewrite"
)

// Explain lists how a query would be answered now. With analyze it runs the plan, which then shows
// each node's rows and time, and whether a guard has the query forwarded after all. Of the views that
// were not used, it names those for which visible holds.
func (p *Pipeline) Explain(ctx context.Context, q *Query, analyze bool, visible func(pinot.TableName) bool) ([]plan.Step, error) {
	answer := &Answer{explainsOnly: true}
	run := p.rehearse
	if analyze {
		answer.measures = map[plan.Node]plan.Measure{}
		run = p.run
	}
	p.answer(ctx, q, answer, run)
	if answer.Result != nil {
		answer.Result.Close()
	}

	switch {
	case answer.Failure != nil:
		return nil, answer.Failure
	case len(answer.Named) > 0 && answer.Plan == nil:
		detail := fmt.Sprintf("Pinot runs the query on its views' stored rows, since no plan serves it: %v", answer.unplanned)
		first := plan.Step{Kind: string(plan.ByName), Subject: string(answer.Named[0].Name), Detail: detail}
		return append([]plan.Step{first}, answer.storedSteps...), nil
	}
	verdicts := slices.DeleteFunc(answer.verdicts, func(verdict rewrite.Verdict) bool { return !visible(verdict.View) })
	decision := &rewrite.Decision{Plan: answer.Plan, Miss: answer.Miss, Verdicts: verdicts, Unserved: answer.unserved}
	if answer.Miss != nil && answer.Miss.Code == reason.Shadow {
		decision.Miss = nil // the plan is what the user wants to see
	}
	steps := decision.Explain(answer.measures)
	if answer.Composed != nil {
		steps[0].Kind = string(plan.ByName)
	}
	return steps, nil
}

// rehearse is run, as far as that needs nothing from Pinot.
func (p *Pipeline) rehearse(_ context.Context, q *Query, _ *Answer) error {
	return p.overflows.recent(q)
}

// explainStored lists the steps of a read of stored rows. If the answer is measured, it takes them too.
func (p *Pipeline) explainStored(ctx context.Context, read *byname.Read, answer *Answer) (err error) {
	if answer.measures == nil {
		answer.storedSteps, err = p.Views.Explain(ctx, read)
	} else {
		answer.storedSteps, err = p.Views.Analyze(ctx, read)
	}
	return err
}
