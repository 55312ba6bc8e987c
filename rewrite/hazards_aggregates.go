package rewrite

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// checkSteps refuses a step of a funnel or of a theta sketch that Pinot may evaluate in another way than a filter.
func (q *prepared) checkSteps() error {
	for _, measure := range q.program.Measures {
		if err := q.checkStepsAsText(measure.Call); err != nil {
			return err
		}
		for _, test := range leaves(sql.Apply(sql.And, measure.Steps...)) {
			if err := q.checkStep(test); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *prepared) checkStepsAsText(call *sql.Call) error {
	if !aggregate.HasStepsAsText(call) {
		return nil
	}
	levels, _ := rel.Levels(q.Select)
	keys := q.program.Query.Keys
	switch {
	case len(levels) > 1:
		return reason.UnsupportedQuery.Errorf("the steps of %v name the table's columns, and not those of a subquery", call)
	case q.groupsByArray():
		return reason.MultiValue.Errorf("under a multi-value key, Pinot puts the rows that pass the steps of %v in the wrong groups", call)
	case len(keys) > 0 && q.has(quirk.FailsOnGroupOutsideSteps):
		return reason.UnsupportedQuery.Errorf("Pinot %v fails on %v for a group in which no row passes a step", q.table.Settings.Release, call)
	}
	return nil
}

// groupsByArray reports whether one of the query's keys is a multi-value column.
func (q *prepared) groupsByArray() bool {
	return slices.ContainsFunc(q.program.Query.Keys, func(key sql.Expr) bool {
		column, plain := aggregate.WithoutAsValues(key).(*sql.Column)
		if !plain {
			return false
		}
		field, _ := q.schema().Field(column.Name.Text)
		return field.MultiValue()
	})
}

// checkStep takes a comparison of a column with literals.
func (q *prepared) checkStep(test sql.Expr) error {
	operands := sql.Children(test)
	name := operands[0].(*sql.Column).Name.Text
	field, _ := q.schema().Field(name)
	if field.Name != name {
		return reason.UnknownColumn.Errorf("table %s has no column %s", q.name, name)
	}
	var kinds []sql.LiteralKind // that both ways read alike
	singleStage := !q.has(quirk.TypesExpressionsItself)
	switch {
	case field.MultiValue() && !singleStage:
	case field.Type == pinot.String:
		kinds = []sql.LiteralKind{sql.StringLiteral}
	case field.Type.Integral() && !q.misfits(test), field.Type == pinot.Double:
		kinds = []sql.LiteralKind{sql.NumberLiteral}
	case field.Type == pinot.Boolean && singleStage:
		kinds = []sql.LiteralKind{sql.BoolLiteral}
	case field.Type == pinot.Timestamp && singleStage:
		kinds = []sql.LiteralKind{sql.NumberLiteral, sql.StringLiteral}
	}
	for _, operand := range operands[1:] {
		if !slices.Contains(kinds, operand.(*sql.Literal).Kind) {
			return reason.UnsupportedFunction.Errorf("Pinot may compare the %s %s with %v in another way in a step than in a filter", field.Type, name, operand)
		}
	}
	return nil
}

// mayRefuseRows reports whether Pinot finds some faults in the query's aggregates only when it meets a row.
func (q *prepared) mayRefuseRows() bool {
	return slices.ContainsFunc(q.program.Measures, (*aggregate.Measure).MayRefuseRows)
}
