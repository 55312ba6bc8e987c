package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"decant/broker"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/clock"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// rounds is how many times both sides must repeat their answers before a view is quarantined.
const rounds = 3

var errMoving = errors.New("the table is changing")

// inquire gives the evidence against the view that options force, or nil if it
// agrees with the broker.
func (v *Verifier) inquire(ctx context.Context, sample broker.Sample, options pinot.Options) (*comparison, error) {
	sample.Request.Select = unambiguous(sample)
	sample.Request.Options = rewrite.ReadOptions(nil, options.String(), false)
	sample.FromViews = nil
	sample.FromBroker = nil
	var first *comparison
	for range rounds {
		if first != nil {
			if err := v.catchUp(ctx, first.plan); err != nil {
				return nil, err
			}
		}
		c, err := v.compareSealed(ctx, sample, options)
		if err != nil || c.fault == nil {
			return nil, err
		}
		first = cmp.Or(first, c)
		if !c.repeats(first) {
			return nil, errMoving
		}
	}
	return first, nil
}

// catchUp makes sure that the next plan knows of any change which the last answers saw.
func (v *Verifier) catchUp(ctx context.Context, plan *plan.Plan) error {
	if clock.Sleep(ctx, v.Pause) != nil {
		return ctx.Err()
	}
	_, err := v.Monitor.Check(ctx, plan.MainView().Base, false)
	return err
}

// unambiguous is the sample's query without what lets two right answers differ. now() has
// its value, and no LIMIT picks among the rows. A sum that is rounded or tested may
// fall on either side of a step, so sums are selected bare, and never filter groups.
func unambiguous(sample broker.Sample) *sql.Select {
	plan := sample.Plan
	program := sample.Plan.Program()
	pinned := rel.AtInstant(sample.Request.Select, timerange.At(sample.Request.Now), program.Mode.Profile)
	s := rel.Refiltered(pinned, program.Query.Filter)
	limit := min(plan.MaxGroups, plan.Settings.MaxLimit)
	s.Limit = &limit
	s.Offset = 0
	if precisionOf(program, program.Query.Having) != exact {
		s.Having = nil
	}
	levels, _ := rel.Levels(s)
	if len(levels) == 1 { // where the table's columns can be named
		s.Items = slices.Clone(s.Items)
		for i, measure := range program.Measures {
			shown := slices.ContainsFunc(program.Query.Outputs, func(output sql.SelectItem) bool { return output.Expr.String() == measure.Call.String() })
			if !shown && precisionOf(program, measure.Call) == summed {
				s.Items = append(s.Items, merge.Aliased(measure.Call, i))
			}
		}
	}
	return s
}

// compareSealed is one round of an inquiry. It leaves out consuming segments on both sides, since those
// never stand still, differ between replicas, and are in no view.
func (v *Verifier) compareSealed(ctx context.Context, sample broker.Sample, options pinot.Options) (*comparison, error) {
	decision := v.Queries.Pipeline.Decide(ctx, sample.Request)
	if decision.Plan == nil {
		return nil, decision.Miss
	}
	plan := decision.Plan
	asked := sample.Request.Select
	table := plan.Inventory.Table
	if table.Upsert() && table.Replicas() > 1 || plan.Stale() {
		return nil, errors.New("maxStaleness allows the view to differ")
	}
	consuming := plan.Inventory.Consuming
	if len(consuming) > 0 {
		sealed := sql.Apply(sql.Not, pinot.InSegments(consuming))
		asked = rel.Refiltered(asked, sql.Apply(sql.And, plan.Program().Query.Filter, sealed))
		plan = plan.Narrowed(sealed)
	}
	oneBroker, err := v.Client.Pinned(ctx, plan.Inventory.Table.Name)
	if err != nil {
		return nil, err
	}
	sample.Plan = plan
	c, err := v.answerBothWays(ctx, sample, oneBroker, asked, options)
	switch {
	case err != nil:
		return nil, err
	case len(c.fromBroker.ResultTable.Rows) >= *asked.Limit || len(c.fromViews.ResultTable.Rows) >= *asked.Limit:
		return nil, errors.New("the answer has too many rows to compare them all")
	case c.difference(c.convicting) == nil:
		return c, nil
	}
	c.convicting.rounding, err = roundingBound(ctx, oneBroker.As(sample.Caller), plan)
	if err != nil {
		return nil, err
	}
	c.fault = c.difference(c.convicting)
	return c, v.checkServed(ctx, oneBroker, plan)
}

// roundingBound bounds what the order of addition can do to a plan's sums. That depends on
// the size of the terms, which is far above the sum's where they cancel.
func roundingBound(ctx context.Context, client *pinot.Client, plan *plan.Plan) (float64, error) {
	sizes := &sql.Select{From: plan.Table.Source(), Where: plan.Program().Query.Filter}
	for i, state := range plan.Program().States {
		if state.Kind.Facts().Agreement == aggregate.Rounded {
			size := sql.Fn("ABS", &sql.Cast{Value: state.Arg, Type: "DOUBLE"})
			sizes.Items = append(sizes.Items, merge.Aliased(sql.Fn("SUM", size), i))
		}
	}
	if len(sizes.Items) == 0 {
		return 0, nil
	}
	rows, err := client.Select(ctx, pinot.Query{Table: plan.Table, SQL: sizes.String(), Options: plan.BaseOptions})
	var largest float64
	for _, size := range slices.Concat(rows...) {
		if !size.IsNull() {
			largest = max(largest, size.Float())
		}
	}
	return largest * 1e-12, err
}

// checkServed fails unless a broker serves every row that the plan's view was built
// from. It leaves out a segment that it cannot reach, and the view is then the right one.
func (v *Verifier) checkServed(ctx context.Context, oneBroker *pinot.Client, plan *plan.Plan) error {
	view := plan.MainView()
	table := v.Monitor.Table(view.Base)
	if table == nil || table.Inventory != plan.Inventory || table.View(view.ID) == nil {
		return errMoving
	}
	status := table.View(view.ID)
	var read []*freshness.Bucket
	for i := range status.Compared {
		bucket := &status.Compared[i]
		if plan.Reads(view.Name, bucket.Range) {
			read = append(read, bucket)
		}
	}
	holds, err := status.Proof(read).Holds(ctx, oneBroker)
	if err == nil && !holds {
		v.Monitor.Doubt(view.Base)
		return fmt.Errorf("%w: the broker does not serve all the rows that the view was built from", errMoving)
	}
	return err
}

// repeats reports whether two comparisons read the same data, and each side gave the same answer.
func (c *comparison) repeats(other *comparison) bool {
	program := c.plan.Program()
	return c.plan.Inventory == other.plan.Inventory && reflect.DeepEqual(c.plan.Views()[0].Parts, other.plan.Views()[0].Parts) &&
		diff(program, c.fromViews, other.fromViews, c.convicting) == nil && diff(program, c.fromBroker, other.fromBroker, c.convicting) == nil
}
