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
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// typedWhenEmpty reports whether the query has its usual types when no row matches.
func (q *prepared) typedWhenEmpty() bool {
	bound := q.program.Query
	allStrings := !bound.Selection && len(q.program.Measures) == 0 && q.has(quirk.TypesEmptyDistinctAsText)
	// The boundary may leave half of a hybrid table no segment, and that half calls every key a STRING.
	halfSkipped := len(bound.Keys) > 0 && q.table.Inventory.Table.Hybrid()
	// A total of no rows is null or infinite, on which a function may fail.
	mayFail := len(bound.Keys) == 0 && q.program.Delegates
	return !mayFail && !bound.Retyped && !q.failsOnNoRows() && !allStrings && !halfSkipped && !q.groupsByArray() // with no rows, such a key is called an array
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
	showsClock := rel.ShowsClock(q.Select)
	finish.Names = probe(rel.Refiltered(q.forNames(q.asNamed()), filter))
	finish.Dry = q.dryQuery
	finish.DryWhenEmpty = q.runsDry() && (!q.answersWhenEmpty() || showsClock)
	finish.LoneServer = q.loneServer()
	finish.RetypedWhenEmpty = q.program.Query.Retyped || q.groupsByArray()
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
		if showsClock {
			types = atAnyTime(types)
		}
		finish.Types = probe(types)
	}
	if q.byName != nil {
		finish.Names = q.byName.names(q, options)
	}
	return finish
}

// pinned is the query with the plan's time in the place of now().
func (q *prepared) pinned() *sql.Select {
	return rel.AtInstant(q.Select, timerange.At(q.Now), q.dialect.Profile)
}

// asNamed is the query as it was written, whose probe is asked only once, unless the time shows in a column's name.
func (q *prepared) asNamed() *sql.Select {
	namesClock := func(item sql.SelectItem) bool {
		return item.Alias.Text == "" && sql.Find(item.Expr, timeexpr.ReadsClock) != nil
	}
	if q.has(quirk.NamesFoldedConstants) && slices.ContainsFunc(q.Select.Items, namesClock) {
		return q.pinned()
	}
	return q.Select
}

// atAnyTime puts one instant in the place of all others in a probe of types, which is then asked only once.
func atAnyTime(probe *sql.Select) *sql.Select {
	const instant = "1700000000000"
	steady := func(e sql.Expr) sql.Expr {
		return sql.Replace(e, func(e sql.Expr) sql.Expr {
			literal, ok := e.(*sql.Literal)
			if ok && literal.Kind == sql.NumberLiteral && len(literal.Text) == len(instant) && wholeConstant(literal) {
				return &sql.Literal{Kind: sql.NumberLiteral, Text: instant}
			}
			return nil
		})
	}
	out := &sql.Select{From: probe.From, Where: probe.Where}
	for _, item := range probe.Items {
		out.Items = append(out.Items, sql.SelectItem{Expr: steady(item.Expr), Alias: item.Alias})
	}
	for _, key := range probe.GroupBy {
		out.GroupBy = append(out.GroupBy, steady(key))
	}
	return out
}

// dryQuery is the query with its own filter and no rows.
func (q *prepared) dryQuery() pinot.Query {
	dry := rel.Refiltered(q.pinned(), sql.Apply(sql.And, q.program.Query.Filter, pinot.NoRows))
	return pinot.Query{Table: q.name, SQL: dry.String(), Options: q.Options.forBase()}
}

// runsDry reports whether the dryQuery stands for the user's, and can be run.
func (q *prepared) runsDry() bool { return q.byName == nil && !q.failsOnNoRows() }

func (q *prepared) failsOnNoRows() bool {
	return slices.ContainsFunc(q.program.Measures, func(m *aggregate.Measure) bool { return m.Facts().FailsOnNoRows })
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
	if !q.runsDry() && !q.answersWhenEmpty() {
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
		return q.byName.typedWhenEmpty(q) && !rel.ShowsClock(q.byName.written)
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
	folds := q.program.Mode.Nulls && q.has(quirk.FoldsTests) && q.mayFoldAfterGrouping()
	return folds || q.mayLoseNulls() && q.byName != nil
}

// mayLoseNulls reports whether the broker loses the query's nulls if one server answers it.
func (q *prepared) mayLoseNulls() bool {
	program := q.program
	groups := len(program.Query.Keys) > 0 && len(program.Measures) > 0
	return program.Mode.Nulls && groups && q.has(quirk.LoneServerLosesNulls) && !q.Options.is(pinot.OptionServerFinal, "false")
}

func (q *prepared) loneServer() plan.LostNulls {
	switch {
	case !q.mayLoseNulls() || q.byName != nil:
		return plan.NullsKept
	case q.has(quirk.FinishesLostNullsAsZeros) && len(q.program.Derived) == 0: // Pinot has computed those from true nulls
		return plan.NullsAsZeros
	}
	return plan.NullsInDoubt
}

// needsAcceptance reports whether the query has a part that the single-stage engine looks at
// only once there are groups. It must then be seen to run on a few rows.
func (q *prepared) needsAcceptance() bool {
	bound := q.program.Query
	computed := slices.ContainsFunc(bound.Shown(), func(e sql.Expr) bool { return !aggregate.Is(e) && q.program.KeyIndex(e) < 0 })
	// A view multiplies a key by a count, which takes text too, where SUM does not.
	mayNotAdd := slices.ContainsFunc(q.program.States, func(s aggregate.State) bool { return s.Kind == aggregate.Sum && !q.surelyNumber(s.Arg) })
	return q.mayRefuseRows() || q.has(quirk.ChecksOnlyWithGroups) && (bound.Having != nil || computed || mayNotAdd)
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
