package rel

import (
	"cmp"
	"slices"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
)

// A multi-value column may stand in four places: as a key beside an aggregate, on the left of a comparison
// in a filter, as the argument of an aggregate for arrays, and in a function that makes one value of an array.

// multiValue gives the multi-value column that e is, bare or in ARRAY_TO_MV, or nil.
func (s *scope) multiValue(e sql.Expr) *sql.Column {
	column, ok := aggregate.WithoutAsValues(e).(*sql.Column)
	if !ok {
		return nil
	}
	if field, _ := s.table.Schema.Field(column.Name.Text); !field.MultiValue() {
		return nil
	}
	return column
}

func (s *scope) isMultiValue(e sql.Expr) bool { return s.multiValue(e) != nil }

func (s *scope) isBareArray(e sql.Expr) bool { return e != nil && sql.Expr(s.multiValue(e)) == e }

// settleMultiValues gives aggregates of multi-value columns their names that end in MV, and
// refuses such a column anywhere but in its places.
func (s *scope) settleMultiValues(q *Block) error {
	if slices.ContainsFunc(s.table.Schema.Dimensions, pinot.Field.MultiValue) {
		s.nameMultiValueForms(q)
	}
	c := &arrayCheck{scope: s, mentioned: map[string]bool{}}
	c.condition(q.Filter)
	for _, key := range q.Keys {
		if s.isMultiValue(key) && q.Aggregates() {
			c.byValue(key)
		} else {
			c.single(key)
		}
	}
	for _, e := range q.Shown() {
		if !s.isMultiValue(e) || IndexOf(q.Keys, e) < 0 {
			c.single(e)
		}
	}
	c.single(q.Having)
	return c.err
}

// nameMultiValueForms follows newer releases, whose plain aggregates take arrays too.
func (s *scope) nameMultiValueForms(q *Block) {
	rename := func(e sql.Expr) sql.Expr {
		call, ok := e.(*sql.Call)
		if !ok || len(call.Args) == 0 || !s.isBareArray(call.Args[0]) {
			return nil
		}
		form := aggregate.MultiValueForm(call)
		// The multi-stage engine types the two forms apart, but for the distinct counts.
		if form == nil || s.dialect.Profile.Has(quirk.TakesArrayForValue) && !strings.HasPrefix(form.Func(), "distinctcount") {
			return nil
		}
		return form
	}
	q.replaceShown(func(e sql.Expr) sql.Expr {
		if sql.Find(e, func(e sql.Expr) bool { return rename(e) != nil }) == nil {
			return e
		}
		return sql.Replace(e, rename)
	})
}

// arrayCheck keeps the first misplaced column.
type arrayCheck struct {
	scope     *scope
	mentioned map[string]bool // the columns that are tested or grouped by
	err       error
}

func (c *arrayCheck) refuse(format string, args ...any) {
	c.err = cmp.Or(c.err, reason.MultiValue.Errorf(format, args...))
}

// byValue checks a column that is tested or grouped by.
func (c *arrayCheck) byValue(e sql.Expr) {
	column := c.scope.multiValue(e)
	again := c.mentioned[column.Name.Text]
	c.mentioned[column.Name.Text] = true
	switch {
	case !c.scope.dialect.Profile.Has(quirk.TakesArrayForValue):
	case c.scope.isBareArray(e):
		c.refuse("the multi-stage engine tests and groups by the multi-value column %v only inside ARRAY_TO_MV", column)
	case again:
		c.refuse("the multi-stage engine may take two mentions of %v for one value", e)
	}
}

func (c *arrayCheck) condition(e sql.Expr) {
	operation, ok := e.(*sql.Operation)
	switch {
	case ok && (operation.Op == sql.And || operation.Op == sql.Or || operation.Op == sql.Not):
		for _, term := range operation.Args {
			c.condition(term)
		}
	case ok && Predicate(e) && c.scope.isMultiValue(operation.Args[0]):
		c.byValue(operation.Args[0])
		if slices.ContainsFunc(operation.Args[1:], func(operand sql.Expr) bool { return !Constant(operand) }) {
			c.refuse("%v compares a multi-value column with something other than constants", e)
		}
	default:
		c.single(e)
	}
}

// single checks an expression that must have one value for a row or a group.
func (c *arrayCheck) single(e sql.Expr) {
	if e == nil {
		return
	}
	if c.scope.isMultiValue(e) {
		c.refuse("%v is a multi-value column, which may be a key beside an aggregate, be compared in a filter, "+
			"or be the argument of a function for arrays such as SUMMV or ARRAYLENGTH", e)
		return
	}
	operands := sql.Children(e)
	if call, ok := e.(*sql.Call); ok {
		c.condition(call.Filter)
		operands = call.Args
		switch {
		case arrayReducers[call.Func()] || arrayFunctions[call.Func()]: // checkPlaces sees to it that one value comes of them
			operands = slices.DeleteFunc(slices.Clone(operands), c.scope.isBareArray)
		case !aggregate.IsMultiValue(call):
		case len(operands) > 0 && c.scope.isBareArray(operands[0]):
			operands = operands[1:]
		default:
			c.refuse("%v is served only for a multi-value column by itself", call)
		}
	}
	for _, operand := range operands {
		c.single(operand)
	}
}
