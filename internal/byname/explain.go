package byname

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"decant/internal/plan"
	"decant/rewrite"
)

// Explain lists the steps that Plan and Open would take. It changes no view.
func (r *Reader) Explain(ctx context.Context, read *Read) ([]plan.Step, error) {
	var steps []plan.Step
	for _, view := range read.stored() {
		if _, ready := r.Ready(ctx, read, view); !ready {
			steps = append(steps, plan.Step{Kind: "guard", Subject: string(view.Name), Detail: "its stored rows can be brought up to date"})
		} else if err := r.checkFaithful(ctx, read, view); err != nil {
			return nil, err
		}
	}
	request := read.Request
	request.Select = read.Script.Query()
	delegate, err := rewrite.ReadByName(ctx, read.Script, request, read.Snapshot, read.Named)
	if err != nil {
		return nil, invalid(err)
	}
	return append(steps, delegate.Describe()...), nil
}

// Analyze takes those steps, and lists them with the number of rows and the time that it all took.
func (r *Reader) Analyze(ctx context.Context, read *Read) ([]plan.Step, error) {
	began := r.Now()
	delegate, err := r.Plan(ctx, read)
	if err != nil {
		return nil, err
	}
	reply, err := r.Open(ctx, read, delegate)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	rows, err := countRows(reply)
	if err != nil {
		return nil, err
	}
	steps := delegate.Describe()
	steps[0].Run = &plan.Measure{Rows: rows, Millis: float64(r.Now().Sub(began)) / float64(time.Millisecond)}
	return steps, nil
}

// countRows reads a reply to its end, and fails unless it is an answer that counts.
func countRows(reply *plan.Reply) (int, error) {
	if reply.Streaming() {
		if err := reply.PassTable(io.Discard); err != nil {
			return 0, err
		}
	} else if !reply.Answers() {
		return 0, invalid(fmt.Errorf("the broker refuses the query, with status %d and error code %d", reply.Status, reply.Exception()))
	}
	var rows int
	if err := json.Unmarshal(reply.Fields["numRowsResultSet"], &rows); err != nil {
		return 0, fmt.Errorf("the broker's reply does not count its rows: %w", err)
	}
	return rows, reply.Confirm()
}
