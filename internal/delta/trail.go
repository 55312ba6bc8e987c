package delta

import (
	"fmt"
	"slices"
	"strconv"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Term is a column of an input or, if it has a Unit, DATETRUNC of that column.
type Term struct {
	Column string
	Type   pinot.DataType
	Unit   string
}

// TermOf gives the term for a column, and reports whether its values can be followed.
func TermOf(field pinot.Field) (term Term, tracked bool) {
	return Term{Column: field.Name, Type: field.Type}, kindOf(field) != untracked
}

// Expr reads the term from a row of its input. A time is read as milliseconds, since its text is ambiguous.
func (t Term) Expr() sql.Expr {
	var e sql.Expr = sql.Col(t.Column)
	if t.Unit != "" {
		e = sql.Fn("DATETRUNC", sql.Str(t.Unit), e)
	}
	if t.Unit != "" || t.Type == pinot.Timestamp {
		e = &sql.Cast{Value: e, Type: "BIGINT"}
	}
	return e
}

// operation is what one step of a trail gives.
type operation int

const (
	changes    operation = iota // the term to in the scan's changed rows, before and after
	scoped                      // the scope's values of a key
	lookup                      // the term to in the scan's rows whose term from has one of the values
	unmatched                   // a null, unless the scan has had each of the values in its term from all along
	union                       // the values of all the operands
	dropNull                    // the values but for a null
	refuseNull                  // the values, which are of no use if one is null
)

// trail is a recipe for a set of values. It is not changed in place.
type trail struct {
	op       operation
	of       []*trail
	scan     *scan
	from, to Term
	key      string
}

func scopeOf(key string) *trail { return &trail{op: scoped, key: key} }

// either is the union of two trails, if both are known.
func either(a, b *trail) *trail {
	if a == nil || b == nil {
		return nil
	}
	return &trail{op: union, of: []*trail{a, b}}
}

// withoutNull also leaves out the steps that could give nothing but a null.
func (t *trail) withoutNull() *trail {
	switch t.op {
	case scoped, dropNull:
		return t
	case unmatched:
		return &trail{op: union}
	case union:
		all := &trail{op: union}
		for _, operand := range t.of {
			all.of = append(all.of, operand.withoutNull())
		}
		return all
	}
	return &trail{op: dropNull, of: []*trail{t}}
}

func (t *trail) refusingNull() *trail {
	if t == nil {
		return nil
	}
	return &trail{op: refuseNull, of: []*trail{t}}
}

// steps yields the trail's steps, each after its operands.
func (t *trail) steps(yield func(*trail) bool) {
	t.any(func(step *trail) bool { return !yield(step) })
}

func (t *trail) any(test func(*trail) bool) bool {
	return slices.ContainsFunc(t.of, func(operand *trail) bool { return operand.any(test) }) || test(t)
}

// String is the same for two trails only if they give the same values.
func (t *trail) String() string {
	var input pinot.TableName
	if t.scan != nil {
		input = t.scan.input.Name
	}
	return fmt.Sprintf("%d(%s %q %q %s %v)", t.op, input, t.from, t.to, strconv.Quote(t.key), t.of)
}

// filter keeps the rows of a scan whose term has one of some values.
type filter struct {
	scan   *scan
	term   Term
	values *trail
}

// direct reports whether the values are the scope's own, with no lookup on the way.
func (f filter) direct() bool {
	return !f.values.any(func(step *trail) bool { return step.op == lookup })
}
