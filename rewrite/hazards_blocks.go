package rewrite

import (
	"context"
	"slices"

	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/cut"
	"decant/internal/sql"
)

// checkMoved refuses a block for which it matters that Pinot would have computed a part of it, or of
// the query around it, at another stage.
func (b *blocks) checkMoved(ctx context.Context, block cut.Block, p *plan.Plan) error {
	if block.Regrouped && block.Query.From.Join == nil && dependsOnStage(p) {
		return reason.UnsupportedFunction.Errorf("Pinot cuts the arithmetic in an aggregate to its type only in a join; CAST an operand to DOUBLE, or store the join")
	}
	if block.Regrouped && groupsByArray(p) {
		return reason.UnsupportedQuery.Errorf("a row with several values would be in several groups before it is joined")
	}
	if b.listsSubquery && len(p.Program().Query.Keys) > 0 && slices.ContainsFunc(p.Tables(), b.declaresNulls) {
		return reason.NullHandling.Errorf("the table declares nullable columns, and Pinot's plan for IN with a subquery may test its rows for nulls")
	}
	above := sql.Apply(sql.And, block.Above...)
	if above == nil {
		return nil
	}
	if on(p.Inventory).keepsNulls() && cut.TestsNull(above) {
		return reason.NullHandling.Errorf("Pinot would apply a test for nulls from the query around it to the table's rows")
	}
	if !sql.BasicExpr(above) {
		return reason.UnsupportedQuery.Errorf("Pinot would move a condition into it that is not a plain expression")
	}
	keepsFraction := func(e sql.Expr) bool { return operatorOf(e) == sql.Div && !rel.Constant(e) || roundsJSON(e) }
	if sql.Find(above, keepsFraction) != nil {
		return reason.UnsupportedQuery.Errorf("Pinot would move a condition into it, where a quotient or a number from JSON keeps its fraction")
	}
	narrowed := block
	narrowed.Query = new(*block.Query)
	narrowed.Query.Where = sql.Apply(sql.And, block.Query.Where, above)
	miss := b.decide(ctx, narrowed).Miss
	hazards := []reason.Code{reason.TableSettings, reason.UnsupportedQuery, reason.UnsupportedFunction, reason.TimeFilterInexact, reason.NullHandling}
	if miss != nil && slices.Contains(hazards, miss.Code) {
		return miss.Code.Errorf("with a condition that Pinot would move into it, %v", miss)
	}
	return nil
}

func (b *blocks) declaresNulls(name pinot.TableName) bool {
	table := b.schemas(name.SQL())
	return table == nil || table.Schema.ColumnBasedNulls
}

func groupsByArray(p *plan.Plan) bool {
	return slices.ContainsFunc(rel.Columns(p.Program().Query.Keys...), func(name string) bool {
		field, _ := p.Inventory.Table.Schema.Field(name)
		return field.MultiValue()
	})
}

// dependsOnStage reports whether an aggregate has arithmetic whose value Pinot cuts to its type before
// a join, and not when it aggregates as it scans. A DOUBLE is never cut, nor a LONG that is not divided.
func dependsOnStage(p *plan.Plan) bool {
	q := on(p.Inventory)
	divides := func(e sql.Expr) bool { return operatorOf(e) == sql.Div }
	converts := func(e sql.Expr) bool {
		_, call := e.(*sql.Call)
		cast, isCast := e.(*sql.Cast)
		return call || isCast && cast.Target() != string(pinot.Double)
	}
	toDouble := func(e sql.Expr) bool { _, ok := e.(*sql.Cast); return ok && !converts(e) }
	for _, state := range p.Program().States {
		cuttable := sql.Find(state.Arg, func(e sql.Expr) bool { return calculates(e) || converts(e) })
		if cuttable == nil {
			continue
		}
		if sql.Find(state.Arg, converts) != nil {
			return true
		}
		double := q.computesWith(state.Arg, pinot.Double) || sql.Find(state.Arg, toDouble) != nil
		long := q.computesWith(state.Arg, pinot.Long) && sql.Find(state.Arg, divides) == nil
		if !double && !long {
			return true
		}
	}
	return false
}
