package rewrite

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// A view can serve a condition on columns that it does not keep in two ways: it may have the
// condition as a key, or aggregates with the condition as their FILTER.

// condition restates a filter. Pinot runs other code for a filter than for a value, so the two are told apart.
func (t *translator) condition(e sql.Expr) (sql.Expr, error) {
	op := operatorOf(e)
	if op == "" || t.constantOverGrains(e) {
		return t.value(e)
	}
	test := t.testOfKey(e)
	if test != nil {
		return test, nil
	}
	operand := t.condition
	if op != sql.And && op != sql.Or && op != sql.Not {
		if err := timeexpr.CheckFilter(e, t.schema(), t.dialect, true); err != nil {
			return e, reason.TimeFilterInexact.Errorf("%v", err)
		}
		if t.key(e) == nil {
			return t.value(e)
		}
		operand = t.value
	}
	var failure error
	translated := sql.MapChildren(e, func(child sql.Expr) sql.Expr {
		if failure == nil {
			child, failure = operand(child)
		}
		return child
	})
	return translated, failure
}

// testOfKey restates a condition that is a key of the view, or the opposite of one. It gives nil for any other.
func (t *translator) testOfKey(e sql.Expr) sql.Expr {
	isCondition := func(key catalog.Key) bool { return operatorOf(key.Expr.Expr) != "" && key.Type == pinot.Boolean }
	if !slices.ContainsFunc(t.view.Keys, isCondition) || slices.ContainsFunc(leaves(e), t.differsAsValue) {
		return nil
	}
	is := func(key *catalog.Key, value bool) sql.Expr {
		return sql.Apply(sql.Eq, sql.Col(key.Column), &sql.Literal{Kind: sql.BoolLiteral, Text: strconv.FormatBool(value)})
	}
	key := t.key(e)
	if key != nil {
		return is(key, true)
	}
	// The multi-stage engine makes a NOT of this test, which lets nulls through.
	key = t.key(opposite(e))
	if key != nil && !t.program.Mode.Nulls {
		return is(key, false)
	}
	return nil
}

func opposite(condition sql.Expr) sql.Expr {
	op := operatorOf(condition)
	other, known := map[sql.Operator]sql.Operator{sql.Lt: sql.Ge, sql.Ge: sql.Lt, sql.Gt: sql.Le, sql.Le: sql.Gt}[op]
	if !known {
		other, known = op.Positive()
	}
	if known {
		return sql.Apply(other, sql.Children(condition)...)
	}
	return sql.Apply(sql.Not, condition)
}

// differsAsValue reports whether a test may hold for other rows as a key than as a filter. A FLOAT of 0.1
// equals 0.1 only as a filter, for one. They agree where a value is compared with literals of its own type.
func (t *translator) differsAsValue(test sql.Expr) bool {
	op := operatorOf(test)
	operands := sql.Children(test)
	if op == sql.IsNull || op == sql.IsNotNull {
		_, ofColumn := operands[0].(*sql.Column)
		return !ofColumn || !t.has(quirk.GroupsByNullTest)
	}
	if !op.Compares() {
		return true
	}
	if _, first := operands[0].(*sql.Literal); first && len(operands) == 2 {
		slices.Reverse(operands)
	}
	subject := t.evidentType(operands[0])
	byEquality := op == sql.Eq || op == sql.Ne || op == sql.In || op == sql.NotIn
	return slices.ContainsFunc(operands[1:], func(e sql.Expr) bool {
		literal, ok := e.(*sql.Literal)
		if !ok {
			return true
		}
		switch subject {
		case pinot.String:
			return literal.Kind != sql.StringLiteral || !byEquality || strings.Contains(literal.Text, "''")
		case pinot.Int, pinot.Long:
			_, err := strconv.ParseInt(literal.Text, 10, map[pinot.DataType]int{pinot.Int: 32, pinot.Long: 64}[subject])
			return literal.Kind != sql.NumberLiteral || err != nil
		case pinot.Double:
			_, ofColumn := operands[0].(*sql.Column) // which then holds neither NaN nor -0.0
			return literal.Kind != sql.NumberLiteral || strings.HasPrefix(literal.Text, "-0") || !ofColumn || !t.has(quirk.AltersSpecialDoubles)
		}
		return true
	})
}

// evidentType is the type of a column or of a few common calls, and otherwise nothing.
func (t *translator) evidentType(e sql.Expr) pinot.DataType {
	switch e := e.(type) {
	case *sql.Column:
		field, _ := t.schema().Field(e.Name.Text)
		if !field.MultiValue() {
			return field.Type
		}
	case *sql.Call:
		known := map[string]pinot.DataType{"lower": pinot.String, "upper": pinot.String, "trim": pinot.String, "length": pinot.Int}
		return cmp.Or(known[e.Func()], rel.ExtractedType(e))
	}
	return ""
}

// countsRowsWhere gives the test that keeps the view's rows behind which some base row passes all of some
// terms of a WHERE. It is nil unless the view has aggregates with just those terms as their FILTER.
func (t *translator) countsRowsWhere(terms []sql.Expr) sql.Expr {
	filter := sql.Apply(sql.And, terms...)
	if filter == nil || t.reads(filter, pinot.Float) || t.misfits(filter) || timeexpr.CheckFilter(filter, t.schema(), t.dialect, true) != nil {
		return nil // Pinot may read these in another way in a FILTER
	}
	rows := t.stored(aggregate.State{Kind: aggregate.Rows, Filter: filter})
	if rows == nil {
		return nil
	}
	return sql.Apply(sql.Gt, sql.Col(rows.Columns[0]), sql.Int(0))
}
