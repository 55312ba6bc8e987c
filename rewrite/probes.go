package rewrite

import (
	"slices"
	"strconv"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/rel"
	"decant/internal/sql"
)

// typedWhenEmpty reports whether the query has its usual types when no row matches.
func (q *prepared) typedWhenEmpty() bool {
	bound := q.program.Query
	fails := slices.ContainsFunc(q.program.States, func(s aggregate.State) bool { return s.Kind.Facts().FailsOnNoRows })
	allStrings := !bound.Selection && len(q.program.Measures) == 0 && q.has(quirk.TypesEmptyDistinctAsText)
	// The boundary may leave half of a hybrid table no segment, and that half calls every key a STRING.
	halfSkipped := len(bound.Keys) > 0 && q.table.Inventory.Table.Hybrid()
	return !bound.Retyped && !fails && !allStrings && !halfSkipped
}

// foldsFilter reports whether an old broker may find the filter false by itself, and
// then reply with no columns. It does when a column's type cannot hold a literal exactly.
func (q *prepared) foldsFilter() bool {
	filter := q.program.Query.Filter
	return q.has(quirk.FoldsMisfitFilter) && (q.misfits(filter) || q.reads(filter, pinot.Float, pinot.Double))
}

// misfits reports whether a filter compares whole numbers with one that they cannot hold.
func (q *prepared) misfits(filter sql.Expr) bool {
	return sql.Find(filter, func(e sql.Expr) bool {
		operation, ok := e.(*sql.Operation)
		if !ok || !operation.Op.Compares() || !q.reads(e, pinot.Int, pinot.Long) {
			return false
		}
		bits := 64
		if q.reads(e, pinot.Int) {
			bits = 32
		}
		return slices.ContainsFunc(operation.Args, func(arg sql.Expr) bool {
			literal, ok := arg.(*sql.Literal)
			if !ok {
				return false
			}
			_, err := strconv.ParseInt(literal.Text, 10, bits)
			return err != nil
		})
	}) != nil
}

// finish gives the root of the plan, with the probes that name and type its columns.
func (q *prepared) finish(merged *plan.Merge) *plan.Finish {
	finish := &plan.Finish{Input: merged, Top: q.top(merged), Guards: q.resultGuards()}
	options := q.Options.only(pinot.OptionMultiStage, pinot.OptionNullHandling, "preserveType")
	probe := func(s *sql.Select) plan.Probe {
		return plan.Probe{Query: pinot.Query{Table: q.name, SQL: s.String(), Options: options}}
	}

	filter := q.probeFilter()
	finish.Names = probe(rel.Refiltered(q.forNames(q.Select), filter))
	if q.needsAcceptance() {
		finish.Accepted = probe(rel.Refiltered(q.Select, pinot.FirstRows))
	}
	bound := q.program.Query
	rest := q.program.Typed[len(bound.Outputs):]
	if len(rest) > 0 {
		types := &sql.Select{From: q.name.Source(), Where: filter, GroupBy: bound.Keys}
		for i, e := range rest {
			types.Items = append(types.Items, merge.Aliased(e, i))
		}
		finish.Types = probe(types)
	}
	if q.byName != nil {
		finish.Names = q.byName.names(q, options)
	}
	return finish
}

// probeFilter keeps no row, or a few where the query has other types without any.
func (q *prepared) probeFilter() sql.Expr {
	if q.typedWhenEmpty() {
		return pinot.NoRows
	}
	return pinot.FirstRows
}

// forNames takes from a query what could drop the few rows that its probe needs.
func (q *prepared) forNames(s *sql.Select) *sql.Select {
	if q.typedWhenEmpty() {
		return s
	}
	kept := *s
	kept.Having = nil
	kept.Offset = 0
	return &kept
}

func (q *prepared) resultGuards() (guards []plan.ResultGuard) {
	if !q.answersWhenEmpty() {
		guards = append(guards, plan.SomeRowMatches)
	}
	if q.has(quirk.DropsEmptyBytesGroups) && len(q.program.Query.Keys) > 0 {
		guards = append(guards, plan.SomeKeyHasBytes)
	}
	if q.nullsUnsound() {
		guards = append(guards, plan.NothingIsNull)
	}
	return guards
}

// answersWhenEmpty reports whether the reply to the probe of names is the answer for no rows.
func (q *prepared) answersWhenEmpty() bool {
	if q.byName != nil {
		return q.byName.typedWhenEmpty(q)
	}
	return q.typedWhenEmpty() && !q.emptyUnsound()
}

// emptyUnsound reports whether the broker's answer for no rows depends on what it prunes.
func (q *prepared) emptyUnsound() bool {
	keys := q.program.Query.Keys
	if q.has(quirk.FoldsTests) && len(keys) == 0 && q.mayContradict() {
		return true
	}
	mayBeMistyped := func(key sql.Expr) bool {
		_, column := key.(*sql.Column)
		return !column || !q.reads(key, pinot.String)
	}
	return q.foldsFilter() || q.has(quirk.TypesEmptyKeysLoosely) && slices.ContainsFunc(keys, mayBeMistyped)
}

// nullsUnsound reports whether the broker may take this query's nulls for values.
func (q *prepared) nullsUnsound() bool {
	program := q.program
	switch {
	case !program.Mode.Nulls:
		return false
	case q.has(quirk.FoldsTests) && q.mayFoldAfterGrouping():
		return true
	}
	groups := len(program.Query.Keys) > 0 && len(program.Measures) > 0
	return q.has(quirk.LoneServerLosesNulls) && groups && !q.Options.is(pinot.OptionServerFinal, "false")
}

// needsAcceptance reports whether the query has a part that the single-stage engine looks at
// only once there are groups. It must then be seen to run on a few rows.
func (q *prepared) needsAcceptance() bool {
	bound := q.program.Query
	computed := slices.ContainsFunc(bound.Shown(), func(e sql.Expr) bool { return !aggregate.Is(e) && q.program.KeyIndex(e) < 0 })
	// A view multiplies a key by a count, which takes text too, where SUM does not.
	mayNotAdd := slices.ContainsFunc(q.program.States, func(s aggregate.State) bool { return s.Kind == aggregate.Sum && !q.surelyNumber(s.Arg) })
	return q.has(quirk.ChecksOnlyWithGroups) && (bound.Having != nil || computed || mayNotAdd)
}

func (q *prepared) surelyNumber(e sql.Expr) bool {
	switch e := e.(type) {
	case *sql.Column:
		field, _ := q.schema().Field(e.Name.Text)
		return field.Type.Numeric()
	case *sql.Literal:
		return e.Kind == sql.NumberLiteral
	case *sql.Case:
		return q.surelyNumber(e.Else) && !slices.ContainsFunc(e.Whens, func(when sql.When) bool { return !q.surelyNumber(when.Then) })
	}
	return calculates(e) && !rel.Constant(e)
}
