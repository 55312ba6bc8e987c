package rewrite

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// implies reports whether it can show that every row passing a passes b.
func (q *prepared) implies(a, b sql.Expr) bool {
	if a == nil {
		return false
	}
	all := func(terms []sql.Expr, holds func(sql.Expr) bool) bool {
		return !slices.ContainsFunc(terms, func(e sql.Expr) bool { return !holds(e) })
	}
	impliedByA := func(term sql.Expr) bool { return q.implies(a, term) }
	impliesB := func(term sql.Expr) bool { return q.implies(term, b) }
	demands := sql.Terms(sql.And, b)
	if len(demands) > 1 {
		return all(demands, impliedByA)
	}
	if sql.Canonical(a) == sql.Canonical(b) || q.impliesByValues(a, b) {
		return true
	}
	cases := sql.Terms(sql.Or, a)
	if len(cases) > 1 {
		return all(cases, impliesB)
	}
	ands := sql.Terms(sql.And, a)
	ors := sql.Terms(sql.Or, b)
	return len(ands) > 1 && slices.ContainsFunc(ands, impliesB) || len(ors) > 1 && slices.ContainsFunc(ors, impliedByA)
}

// impliesByValues settles a b that compares one column with literals, by comparing
// the values of that column that each side lets through.
func (q *prepared) impliesByValues(a, b sql.Expr) bool {
	columns := rel.Columns(b)
	if len(columns) != 1 {
		return false
	}
	field, _ := q.schema().Field(columns[0])
	if field.MultiValue() {
		return false // two tests may be passed by different values of one row
	}
	if field.Type == pinot.Timestamp {
		column, err := timeexpr.ColumnOf(field)
		return err == nil && !q.program.Mode.Nulls && column.Implies(a, b, q.dialect)
	}
	line := &numberLine{field: field}
	operations := 0
	for _, e := range []sql.Expr{a, b} {
		sql.Find(e, func(e sql.Expr) bool {
			_, values := line.comparison(e)
			line.points = append(line.points, values...)
			if operatorOf(e) != "" {
				operations++
			}
			return false
		})
	}
	slices.SortFunc(line.points, pinot.Value.Compare)
	line.points = slices.Compact(line.points)
	// Each operation takes a set of all the regions. Past this, terms are compared one by one.
	const mostRegions = 64 << 20
	if operations*line.nullBit() > mostRegions {
		return false
	}
	line.findEmptyGaps()
	passes := line.regions(a, true)
	return passes.AndNot(passes, line.regions(b, false)).Sign() == 0
}

// numberLine divides a column's values into regions at some points. In a set of
// regions, bit 2i+1 is point i, bit 2i is the gap below it, and the last bit
// stands for NULL and NaN, which need not obey NOT.
type numberLine struct {
	field  pinot.Field
	points []pinot.Value
	// emptyGaps are the regions between neighbouring whole numbers.
	emptyGaps big.Int
}

// nullBit is the position of the region of NULL and NaN, which is the last.
func (l *numberLine) nullBit() int { return 2*len(l.points) + 1 }

func (l *numberLine) hasNaN() bool {
	return l.field.Type == pinot.Float || l.field.Type == pinot.Double
}

// below gives the set of the regions before bit n.
func below(n int) *big.Int {
	one := big.NewInt(1)
	return new(big.Int).Sub(new(big.Int).Lsh(one, uint(n)), one)
}

// regions gives the regions in which e may hold if generous is set, and otherwise those in which it surely holds.
func (l *numberLine) regions(e sql.Expr, generous bool) *big.Int {
	set := new(big.Int)
	operation, _ := e.(*sql.Operation)
	op, values := l.comparison(e)
	switch {
	case values != nil:
		set = l.compare(op, values)
	case operation != nil && operation.Op == sql.Not:
		set.AndNot(below(l.nullBit()+1), l.regions(operation.Args[0], !generous))
		if !l.hasNaN() && l.onlyCompares(e) {
			set.SetBit(set, l.nullBit(), 0)
		}
	case operation != nil && operation.Op == sql.Or:
		for _, arg := range operation.Args {
			set.Or(set, l.regions(arg, generous))
		}
	case operation != nil && operation.Op == sql.And:
		set = below(l.nullBit() + 1)
		for _, arg := range operation.Args {
			set.And(set, l.regions(arg, generous))
		}
	case generous:
		set = below(l.nullBit() + 1)
	}
	return set
}

// onlyCompares reports whether e is logic over comparisons of the column, and so
// is never true of NULL.
func (l *numberLine) onlyCompares(e sql.Expr) bool {
	_, values := l.comparison(e)
	if values != nil {
		return true
	}
	operation, ok := e.(*sql.Operation)
	return ok && (operation.Op == sql.And || operation.Op == sql.Or || operation.Op == sql.Not) &&
		!slices.ContainsFunc(operation.Args, func(e sql.Expr) bool { return !l.onlyCompares(e) })
}

func (l *numberLine) compare(op sql.Operator, values []pinot.Value) *big.Int {
	bit := func(v pinot.Value) int {
		i, _ := slices.BinarySearchFunc(l.points, v, pinot.Value.Compare)
		return 2*i + 1
	}
	set := new(big.Int)
	positive, negated := op.Positive()
	switch {
	case negated:
		set.AndNot(below(l.nullBit()), l.compare(positive, values))
		if l.hasNaN() {
			set.SetBit(set, l.nullBit(), 1)
		}
	case op == sql.Lt:
		set = below(bit(values[0]))
	case op == sql.Le:
		set = below(bit(values[0]) + 1)
	case op == sql.Gt:
		set.AndNot(below(l.nullBit()), l.compare(sql.Le, values))
	case op == sql.Ge:
		set.AndNot(below(l.nullBit()), l.compare(sql.Lt, values))
	case op == sql.Between:
		set.And(l.compare(sql.Ge, values[:1]), l.compare(sql.Le, values[1:]))
	default:
		for _, v := range values {
			set.SetBit(set, bit(v), 1)
		}
	}
	return set.AndNot(set, &l.emptyGaps)
}

func (l *numberLine) findEmptyGaps() {
	for i := len(l.points) - 1; i > 0 && l.field.Type.Integral(); i-- { // from the top, so that the set grows once
		if l.points[i].Int() == l.points[i-1].Int()+1 {
			l.emptyGaps.SetBit(&l.emptyGaps, 2*i, 1)
		}
	}
}

// comparison reads e as the column compared with literals; the values are nil if it is not.
func (l *numberLine) comparison(e sql.Expr) (sql.Operator, []pinot.Value) {
	operation, ok := e.(*sql.Operation)
	if !ok || !operation.Op.Compares() {
		return "", nil
	}
	op := operation.Op
	args := operation.Args
	if _, literal := args[0].(*sql.Literal); literal {
		op, ok = op.Mirror()
		if ok {
			args = []sql.Expr{args[1], args[0]}
		}
	}
	// How strings are ordered depends on how they are stored.
	unordered := l.field.Type == pinot.String && !slices.Contains([]sql.Operator{sql.Eq, sql.Ne, sql.In, sql.NotIn}, op)
	column, isColumn := args[0].(*sql.Column)
	if !ok || !isColumn || column.Name.Text != l.field.Name || unordered {
		return "", nil
	}
	values := make([]pinot.Value, len(args)-1)
	for i, arg := range args[1:] {
		values[i] = l.value(arg)
		if values[i].IsNull() {
			return "", nil
		}
	}
	return op, values
}

// value reads a literal whose meaning for the column is beyond doubt, or gives NULL.
func (l *numberLine) value(e sql.Expr) pinot.Value {
	literal, ok := e.(*sql.Literal)
	t := l.field.Type
	switch {
	case !ok:
	case t == pinot.String && literal.Kind == sql.StringLiteral && !strings.Contains(literal.Text, "''"):
		return pinot.Text(literal.Text)
	case t.Integral() && (literal.Kind == sql.NumberLiteral || literal.Kind == sql.StringLiteral):
		if n, err := strconv.ParseInt(literal.Text, 10, 64); err == nil {
			return pinot.Whole(n)
		}
	case l.hasNaN() && (literal.Kind == sql.NumberLiteral || literal.Kind == sql.StringLiteral):
		f, err := strconv.ParseFloat(literal.Text, 64)
		unrounded := t == pinot.Double || float64(float32(f)) == f
		if err == nil && unrounded && !math.IsNaN(f) && (f != 0 || !math.Signbit(f)) {
			return pinot.Real(f)
		}
	}
	return pinot.Value{}
}
