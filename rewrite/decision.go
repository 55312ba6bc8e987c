package rewrite

import (
	"strings"

	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
)

// Decision is a Plan, or else the Miss of the view that came closest.
type Decision struct {
	Plan     *plan.Plan
	Miss     *reason.Miss
	Verdicts []Verdict
	// Unfolded may be set beside a Miss.
	Unfolded *Unfolded
	// Unserved says, for a query of several blocks, why each of those that no view serves is left to Pinot.
	Unserved []*reason.Miss
}

// Verdict is what became of one view. Miss is nil if the plan uses it.
type Verdict struct {
	View pinot.TableName
	Miss *reason.Miss
}

// Step is one line of an explanation.
type Step = plan.Step

// Refuse is the Decision for a query that no view was tried for.
func Refuse(err error) *Decision { return &Decision{Miss: reason.Of(err, reason.UnsupportedQuery)} }

// Explain lists the plan or the reason to forward, and why each other view was not used.
// It shows the measures of a run, if there are any.
func (d *Decision) Explain(measures map[plan.Node]plan.Measure) []plan.Step {
	var steps []plan.Step
	if d.Miss != nil {
		steps = append(steps, plan.Step{Kind: "FORWARD", Subject: string(d.Miss.Code), Detail: advice(d.Miss)})
	}
	if d.Plan != nil {
		steps = append(steps, d.Plan.Steps(measures)...)
	}
	for _, miss := range d.Unserved {
		if miss != d.Miss {
			steps = append(steps, plan.Step{Kind: "unserved", Subject: string(miss.Code), Detail: advice(miss)})
		}
	}
	for _, verdict := range d.Verdicts {
		if verdict.Miss != nil {
			steps = append(steps, plan.Step{Kind: "unused", Subject: string(verdict.View), Detail: string(verdict.Miss.Code) + ": " + advice(verdict.Miss)})
		}
	}
	return steps
}

func advice(miss *reason.Miss) string {
	return strings.TrimSpace(miss.Detail + ". " + miss.Code.Remedy())
}

func (d *Decision) String() string { return plan.Print(d.Explain(nil)) }
