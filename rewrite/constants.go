package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// Unfolded lists the constants that a query compares the time with, and that Decant cannot compute. With
// the broker's values for them as a Request's Constants, a view may serve the query. The values only place
// the cuts: every query of the plan still has the constants as the user wrote them.
type Unfolded struct {
	Settings   *pinot.Settings
	table      pinot.TableName
	multiStage bool
	exprs      []sql.Expr
}

// maxUnfolded bounds the size of the query that folds them.
const maxUnfolded = 64

// unfolded is nil unless a view has missed for want of such constants.
func (q *prepared) unfolded(verdicts []Verdict) *Unfolded {
	tellsTimes := func(v Verdict) bool {
		return v.Miss != nil && (v.Miss.Code == reason.GrainTooCoarse || v.Miss.Code == reason.TimeFilterInexact)
	}
	if q.Constants != nil || !slices.ContainsFunc(verdicts, tellsTimes) {
		return nil
	}
	var exprs []sql.Expr
	for column, timing := range q.times {
		for comparison, understood := range timing.comparisons {
			if !understood && comparison.Op.Compares() && slices.Equal(rel.Columns(comparison), []string{column.Name}) {
				exprs = append(exprs, computedConstants(comparison)...)
			}
		}
	}
	return q.toFold(exprs)
}

// unfoldedInFilters is unfolded for a query that was refused for a comparison of a rounded time.
func (q *prepared) unfoldedInFilters(refusal error) *Unfolded {
	if q.Constants != nil || q.program == nil || reason.Of(refusal, "").Code != reason.TimeFilterInexact {
		return nil
	}
	exprs := computedConstants(q.program.Query.Filter)
	for _, state := range q.program.States {
		exprs = append(exprs, computedConstants(state.Filter)...)
	}
	return q.toFold(exprs)
}

func (q *prepared) toFold(exprs []sql.Expr) *Unfolded {
	if len(exprs) == 0 || len(exprs) > maxUnfolded {
		return nil
	}
	slices.SortFunc(exprs, func(a, b sql.Expr) int { return strings.Compare(a.String(), b.String()) })
	return &Unfolded{Settings: q.table.Settings, table: q.name, multiStage: q.Options.MultiStage(), exprs: exprs}
}

// with adds the constants of another block of the query. Either may be nil.
func (u *Unfolded) with(other *Unfolded) *Unfolded {
	if u == nil || other == nil || len(u.exprs)+len(other.exprs) > maxUnfolded {
		return cmp.Or(u, other)
	}
	both := *u
	both.exprs = slices.Concat(u.exprs, other.exprs)
	return &both
}

// computedConstants lists the largest parts of e that read no column, other than literals.
func computedConstants(e sql.Expr) (constants []sql.Expr) {
	for _, child := range sql.Children(e) {
		_, interval := child.(*sql.Interval)
		switch {
		case interval || len(sql.Children(child)) == 0:
		case rel.Constant(child):
			constants = append(constants, child)
		default:
			constants = append(constants, computedConstants(child)...)
		}
	}
	return constants
}

// Query has the query's own engine compute the constants.
func (u *Unfolded) Query() pinot.Query {
	constants := &sql.Select{}
	for i, e := range u.exprs {
		constants.Items = append(constants.Items, merge.Aliased(e, i))
	}
	return pinot.ConstantQuery(u.table, constants, u.multiStage)
}

// Values reads the reply to the Query. It leaves out what cannot be a time.
func (u *Unfolded) Values(reply *pinot.Result) timeexpr.Constants {
	values := timeexpr.Constants{}
	rows, err := reply.Rows(u.Settings.Zone)
	if err != nil || len(rows) != 1 || len(rows[0]) != len(u.exprs) {
		return values
	}
	for i, value := range rows[0] {
		text := u.exprs[i].String()
		switch reply.Table.Schema.Types[i] {
		case pinot.Int, pinot.Long, pinot.Timestamp, pinot.Double:
			if !value.IsNull() {
				values[text] = &sql.Literal{Kind: sql.NumberLiteral, Text: value.String()}
			}
		case pinot.String:
			if !value.IsNull() {
				values[text] = sql.Str(value.Text())
			}
		}
	}
	return values
}
