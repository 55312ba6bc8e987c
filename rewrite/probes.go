package rewrite

import (
	"slices"
	"strconv"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
)

// typedWhenEmpty reports whether the query has its usual types when no row matches.
func (q *prepared) typedWhenEmpty() bool {
	bound := q.program.Query
	fails := slices.ContainsFunc(q.program.States, func(s aggregate.State) bool { return s.Kind == aggregate.KLL })
	allStrings := !bound.Selection && len(q.program.Measures) == 0 && !q.table.Settings.Release.AtLeast(1, 2)
	// The boundary may leave half of a hybrid table no segment, and that half calls every key a STRING.
	halfSkipped := len(bound.Keys) > 0 && q.table.Inventory.Table.Hybrid()
	return !bound.Retyped && !fails && !allStrings && !halfSkipped
}

// foldsFilter reports whether an old broker may find the filter false by itself, and
// then reply with no columns. It does when a column's type cannot hold a literal exactly.
func (q *prepared) foldsFilter() bool {
	filter := q.program.Query.Filter
	return !q.table.Settings.Release.AtLeast(1, 2) && (q.misfits(filter) || q.reads(filter, pinot.Float, pinot.Double))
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

func (q *prepared) addProbes(p *Plan) {
	program, bound := q.program, q.program.Query
	p.NamesEmpty = q.typedWhenEmpty()
	filter, names := pinot.NoRows, *q.Select
	if !p.NamesEmpty {
		filter, names.Having, names.Offset = pinot.FirstRows, nil, 0
	}
	options := q.Options.only(pinot.OptionMultiStage, pinot.OptionNullHandling, "preserveType")
	p.Names = pinot.Query{Table: q.name, SQL: rel.Refiltered(&names, filter).String(), Options: options}
	if trial := q.trial(); trial != nil {
		p.Trial = pinot.Query{Table: q.name, SQL: trial.String(), Options: options}
	}
	if rest := program.Typed[len(bound.Outputs):]; len(rest) > 0 {
		types := &sql.Select{From: q.name.Source(), Where: filter, GroupBy: bound.Keys}
		for i, e := range rest {
			types.Items = append(types.Items, merge.Aliased(e, i))
		}
		p.Types = pinot.Query{Table: q.name, SQL: types.String(), Options: options}
	}
	if program.Mode.MultiStage {
		p.EmptyUnsound = len(bound.Keys) == 0 && q.mayContradict()
		p.NullsUnsound = program.Mode.Nulls && q.mayFoldAfterGrouping()
	} else {
		groups := len(bound.Keys) > 0 && len(program.Measures) > 0
		p.NullsUnsound = program.Mode.Nulls && groups && !q.Options.is(pinot.OptionServerFinal, "false")
		p.EmptyUnsound = q.foldsFilter() || slices.ContainsFunc(bound.Keys, func(key sql.Expr) bool {
			_, column := key.(*sql.Column)
			return !column || !q.reads(key, pinot.String)
		})
	}
}

// trial is the query over a few rows, if it has a part that the single-stage engine
// looks at only once there are groups. It is nil otherwise.
func (q *prepared) trial() *sql.Select {
	bound := q.program.Query
	computed := slices.ContainsFunc(bound.Shown(), func(e sql.Expr) bool { return !aggregate.Is(e) && q.program.KeyIndex(e) < 0 })
	// A view multiplies a key by a count, which takes text too, where SUM does not.
	mayNotAdd := slices.ContainsFunc(q.program.States, func(s aggregate.State) bool { return s.Kind == aggregate.Sum && !q.surelyNumber(s.Arg) })
	if q.dialect.MultiStage || bound.Having == nil && !computed && !mayNotAdd {
		return nil
	}
	return rel.Refiltered(q.Select, pinot.FirstRows)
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
