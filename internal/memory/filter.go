package memory

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// filter is a condition on a row's keys: a test of one column, or logic over others.
type filter struct {
	column string
	test   func(pinot.Value) bool
	// equals, if set, lists all the values that pass the test.
	equals []pinot.Value

	op    sql.Operator
	terms []*filter
}

// filter compiles a condition. It is nil, and ok, for no condition.
func (c *compiler) filter(e sql.Expr) (f *filter, ok bool) {
	operation, isOperation := e.(*sql.Operation)
	switch {
	case e == nil:
		return nil, true
	case !isOperation:
		return nil, false
	case operation.Op.Compares():
		return c.comparison(operation)
	case operation.Op != sql.And && operation.Op != sql.Or && operation.Op != sql.Not:
		return nil, false
	}
	f = &filter{op: operation.Op}
	for _, arg := range operation.Args {
		term, ok := c.filter(arg)
		if !ok {
			return nil, false
		}
		f.terms = append(f.terms, term)
	}
	return f.joinAlternatives(), true
}

// joinAlternatives turns k = a OR k = b into a list, which needs no scan.
func (f *filter) joinAlternatives() *filter {
	var values []pinot.Value
	for _, term := range f.terms {
		if f.op != sql.Or || term.equals == nil || term.column != f.terms[0].column {
			return f
		}
		values = append(values, term.equals...)
	}
	return oneOf(f.terms[0].column, values)
}

func oneOf(column string, values []pinot.Value) *filter {
	set := make(map[pinot.Value]bool, len(values))
	for _, v := range values {
		set[v] = true
	}
	return &filter{column: column, equals: slices.Collect(maps.Keys(set)), test: func(v pinot.Value) bool { return set[v] }}
}

func (c *compiler) comparison(e *sql.Operation) (*filter, bool) {
	column, ok := e.Args[0].(*sql.Column)
	if !ok || c.keyTypes[column.Name.Text] == "" {
		return nil, false
	}
	name := column.Name.Text
	if name == catalog.TimeColumn {
		return c.timeComparison(e)
	}
	values := make([]pinot.Value, len(e.Args)-1)
	for i, arg := range e.Args[1:] {
		if values[i] = literalOf(arg, c.keyTypes[name]); values[i].IsNull() {
			return nil, false
		}
	}
	op, negated := e.Op.Positive()
	if !negated {
		op = e.Op
	}
	f := &filter{column: name, test: ordered(op, values)}
	if op == sql.Eq || op == sql.In {
		f = oneOf(name, values)
	} else if c.keyTypes[name] == pinot.String {
		return nil, false // how strings are ordered depends on how they are stored
	}
	if negated {
		f = &filter{op: sql.Not, terms: []*filter{f}}
	}
	return f, true
}

func ordered(op sql.Operator, values []pinot.Value) func(pinot.Value) bool {
	return func(v pinot.Value) bool {
		switch order := v.Compare(values[0]); op {
		case sql.Lt:
			return order < 0
		case sql.Le:
			return order <= 0
		case sql.Gt:
			return order > 0
		case sql.Between:
			return order >= 0 && v.Compare(values[1]) <= 0
		default:
			return order >= 0
		}
	}
}

// literalOf reads a literal of the column's own type, or gives NULL.
func literalOf(e sql.Expr, t pinot.DataType) pinot.Value {
	literal, ok := e.(*sql.Literal)
	switch {
	case !ok:
	case t == pinot.String && literal.Kind == sql.StringLiteral && !strings.Contains(literal.Text, "''") && !strings.ContainsRune(literal.Text, 0):
		return pinot.Text(literal.Text)
	case t.Integral() && literal.Kind == sql.NumberLiteral:
		if n, err := strconv.ParseInt(literal.Text, 10, 64); err == nil && (t == pinot.Long || n == int64(int32(n))) {
			return pinot.Whole(n)
		}
	}
	return pinot.Value{}
}

// timeComparison takes only the constants that every release accepts for the
// column, since the broker's answer to another may be an error.
func (c *compiler) timeComparison(e *sql.Operation) (*filter, bool) {
	for _, arg := range e.Args[1:] {
		literal, _ := arg.(*sql.Literal)
		timestamp := c.time.Type == pinot.Timestamp
		text := timestamp && literal != nil && literal.Kind == sql.StringLiteral && len(literal.Text) >= len(time.DateTime) && literal.Text[4] == '-'
		if !text && literalOf(arg, c.time.Type).IsNull() && (!timestamp || literalOf(arg, pinot.Long).IsNull()) {
			return nil, false
		}
	}
	predicate, _ := c.time.Compare(e, c.dialect)
	if predicate == nil {
		return nil, false
	}
	// The plan reads no grain in which the answer changes or is in doubt.
	return &filter{column: catalog.TimeColumn, test: func(v pinot.Value) bool { return predicate.Surely.Has(c.instant(v)) }}, true
}

func (c *compiler) instant(v pinot.Value) timerange.Instant {
	if c.time.Pattern == "" {
		return c.time.Unit.Instant(v.Int())
	}
	text := v.Text()
	if v.Kind() == pinot.WholeKind {
		text = strconv.FormatInt(v.Int(), 10)
	}
	t, _ := c.time.Instant(text) // Decant wrote it
	return t
}

// candidates lists rows that include all that pass, from the index of the term
// that gives the fewest. It is not ok if no term can use an index.
func (f *filter) candidates(part *Part) (rows [][]int32, count int, ok bool) {
	if f == nil {
		return nil, part.rows, false
	}
	// A search for each value of a long list costs more than a look at every row.
	if f.equals != nil && len(f.equals) <= max(part.rows/16, 1) {
		for _, v := range f.equals {
			with := part.column(f.column).rowsWith(v)
			rows, count = append(rows, with), count+len(with)
		}
		return rows, count, true
	}
	count = part.rows
	for _, term := range f.terms {
		if f.op != sql.And {
			break
		}
		if fewer, n, indexed := term.candidates(part); indexed && n <= count {
			rows, count, ok = fewer, n, true
		}
	}
	return rows, count, ok
}

// on binds the filter to a part, for about that many rows. It is nil if all pass.
func (f *filter) on(part *Part, rows int) func(row int32) bool {
	if f == nil {
		return nil
	}
	if f.op == sql.Not && f.terms[0].absent(part) {
		return nil
	}
	if f.test != nil {
		return f.testOn(part.column(f.column), rows)
	}
	terms := make([]func(int32) bool, 0, len(f.terms))
	for _, term := range f.terms {
		if bound := term.on(part, rows); bound != nil {
			terms = append(terms, bound)
		} else if f.op == sql.Or {
			return nil
		}
	}
	switch {
	case f.op == sql.Not:
		return func(row int32) bool { return len(terms) > 0 && !terms[0](row) }
	case len(terms) == 0:
		return nil
	}
	decisive := f.op == sql.Or
	return func(row int32) bool {
		for _, term := range terms {
			if term(row) == decisive {
				return decisive
			}
		}
		return !decisive
	}
}

// shortList is the most values that are looked up one by one.
const shortList = 4

// absent reports whether the filter is a short list of values that the part lacks.
func (f *filter) absent(part *Part) bool {
	return f.equals != nil && len(f.equals) <= shortList &&
		!slices.ContainsFunc(f.equals, func(v pinot.Value) bool { return part.column(f.column).code(v) >= 0 })
}

// testOn tests each distinct value once, unless there are more of those than rows to test.
func (f *filter) testOn(c *column, rows int) func(int32) bool {
	if f.equals != nil && len(f.equals) <= shortList {
		codes := [shortList]int32{-1, -1, -1, -1}
		for i, v := range f.equals {
			codes[i] = c.code(v)
		}
		return func(row int32) bool { return slices.Contains(codes[:], c.codes[row]) }
	}
	if len(c.dictionary) == 1 && f.test(c.dictionary[0]) { // as is a part's time, if it has one grain
		return nil
	}
	if len(c.dictionary) > rows {
		return func(row int32) bool { return f.test(c.dictionary[c.codes[row]]) }
	}
	passes := make([]bool, len(c.dictionary))
	for code, v := range c.dictionary {
		passes[code] = f.test(v)
	}
	if !slices.Contains(passes, false) {
		return nil
	}
	return func(row int32) bool { return passes[c.codes[row]] }
}
