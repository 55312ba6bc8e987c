package memory

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// compiler turns a read of a view into a Scan. It compiles the plain forms itself, and
// leaves any other expression of one key column to a lookup.
type compiler struct {
	fields  []field
	time    timeexpr.Column // as the storage table has it
	dialect timeexpr.Dialect
	// lookUp gives Pinot's answer to a question, or nil. Without it only plain forms compile.
	lookUp func(question) *lookup
	uses   []use

	mode       aggregate.Mode
	defaults   []pinot.Value // of the fields
	testsNulls bool
}

// Prepare gives a Scan for a source over some of a view's parts, or nil if memory lacks a part or
// the result of an expression, or can never run the source. It has what is lacking loaded.
func (s *Store) Prepare(view *catalog.View, parts []catalog.Part, program *merge.Program, source merge.Source, zone pinot.Zone, storage Storage) *Scan {
	scan := s.compile(view, program, source, zone)
	if scan == nil {
		return nil
	}
	scan.parts = s.get(view, parts)
	lacksNulls := func(part *held) bool { return !part.keepsNulls }
	if scan.parts == nil || scan.needsNulls && slices.ContainsFunc(scan.parts, lacksNulls) {
		return nil
	}
	open := scan.unanswered()
	for _, q := range open {
		s.lookups.want(evaluation{question: q, view: view, parts: parts, mode: program.Mode, zone: zone, storage: storage}, s.Now())
	}
	if len(open) > 0 {
		return nil
	}
	return scan
}

// compile gives a Scan of no parts yet, or nil.
func (s *Store) compile(view *catalog.View, program *merge.Program, source merge.Source, zone pinot.Zone) *Scan {
	if s.Budget == 0 || !servable(view) || program.Query.Selection {
		return nil
	}
	c := &compiler{fields: fieldsOf(view), dialect: timeexpr.Dialect{Profile: program.Mode.Profile, Zone: zone}, mode: program.Mode}
	c.defaults = defaultsOf(view, c.fields)
	if view.Time != nil {
		c.time = view.Time.Column
		c.time.Name = catalog.TimeColumn
	}
	c.lookUp = func(q question) *lookup { return s.lookups.get(q.key(view.ID, program.Mode)) }
	return c.compile(program, source)
}

// mostQuestions bounds the queries that one scan may cause.
const mostQuestions = 16

func (c *compiler) compile(program *merge.Program, source merge.Source) *Scan {
	where, ok := c.filter(source.Where)
	if !ok {
		return nil
	}
	scan := &Scan{where: where, keyTypes: []pinot.DataType{}, grouping: len(source.Keys)}
	for _, e := range source.Keys {
		k, t := c.key(e)
		if t == "" {
			k, t = c.askedKey(inGroupBy, e, nil)
		}
		scan.keys = append(scan.keys, k)
		scan.keyTypes = append(scan.keyTypes, t)
	}
	for _, e := range source.Derived {
		k, t := c.askedKey(inSelect, e, source.Keys)
		scan.keys = append(scan.keys, k)
		scan.keyTypes = append(scan.keyTypes, t)
	}
	for i, r := range source.Reads {
		compiled, ok := c.read(program.States[i], r)
		if !ok {
			return nil
		}
		scan.reads = append(scan.reads, compiled)
	}
	if slices.Contains(scan.keyTypes, "") || len(c.uses) > mostQuestions {
		return nil
	}
	for _, name := range source.Nulls {
		scan.nullCounts = append(scan.nullCounts, c.position(name))
	}
	scan.uses = c.uses
	scan.skipsNulls = c.mode.Nulls
	scan.needsNulls = c.mode.Nulls || c.testsNulls
	return scan
}

// position gives -1 for a column that is not loaded.
func (c *compiler) position(name string) int {
	return slices.IndexFunc(c.fields, func(f field) bool { return f.name == name })
}

// keyColumn gives no type for anything but a column of keys.
func (c *compiler) keyColumn(e sql.Expr) (int, pinot.DataType) {
	if column, ok := e.(*sql.Column); ok {
		if i := c.position(column.Name.Text); i >= 0 && c.fields[i].key {
			return i, c.fields[i].t
		}
	}
	return -1, ""
}

// key gives no type for an expression that is left to Pinot.
func (c *compiler) key(e sql.Expr) (key, pinot.DataType) {
	if _, plain := e.(*sql.Column); plain {
		column, t := c.keyColumn(e)
		if t == "" {
			return key{}, ""
		}
		return key{column: column, nullAs: c.nullAs(column)}, t
	}
	arithmetic := sql.Find(e, func(e sql.Expr) bool { _, ok := e.(*sql.Operation); return ok }) != nil // whose type depends on the engine
	clock, ok := c.time.Clock(e, c.dialect)
	if !ok || arithmetic {
		return key{}, ""
	}
	compute := func(v pinot.Value) pinot.Value { return clock.Value(c.instant(v)) }
	return key{column: c.position(catalog.TimeColumn), compute: compute, clock: &clock}, clock.Type()
}

func (c *compiler) read(state aggregate.State, from merge.Read) (r read, ok bool) {
	r.where, ok = c.filter(from.Where)
	r.rows = c.position(rel.Columns(from.Rows)[0])
	for _, name := range rel.Columns(from.Cells...) {
		r.columns = append(r.columns, c.position(name))
	}
	facts := state.Kind.Facts()
	if !from.Rollup { // computed from keys, which only their values are here
		column, t := c.keyColumn(from.Cells[0])
		if !facts.ByValue || t == "" {
			return r, false
		}
		r.collects = t
		r.nullAs = c.nullAs(column)
	}
	accumulator, _ := state.New() // which fails again when a group is made
	_, r.total = accumulator.(aggregate.Total)
	return r, ok && !facts.Foreign && r.rows >= 0 && !slices.Contains(r.columns, -1)
}

// plainFilter compiles a condition that only compares strings, whole numbers or the time with literals.
func (c *compiler) plainFilter(e sql.Expr) (f *filter, ok bool) {
	operation, isOperation := e.(*sql.Operation)
	switch {
	case e == nil:
		return nil, true
	case !isOperation:
		return nil, false
	case operation.Op.Compares():
		return c.comparison(operation)
	case operation.Op == sql.IsNull || operation.Op == sql.IsNotNull:
		return c.nullTest(operation)
	case operation.Op != sql.And && operation.Op != sql.Or && operation.Op != sql.Not:
		return nil, false
	}
	terms := make([]*filter, len(operation.Args))
	for i, arg := range operation.Args {
		terms[i], ok = c.plainFilter(arg)
		if !ok {
			return nil, false
		}
	}
	switch operation.Op {
	case sql.Not:
		return terms[0].not(), true
	case sql.Or:
		return anyOf(terms), true
	}
	return &filter{terms: terms}, true
}

func (c *compiler) comparison(e *sql.Operation) (*filter, bool) {
	column, t := c.keyColumn(e.Args[0])
	if t == "" {
		return c.someRows(e)
	}
	if c.fields[column].name == catalog.TimeColumn {
		return c.timeComparison(column, e)
	}
	values := make([]pinot.Value, len(e.Args)-1)
	for i, arg := range e.Args[1:] {
		values[i] = literalOf(arg, t)
		if values[i].IsNull() {
			return nil, false
		}
	}
	op, negated := e.Op.Positive()
	if !negated {
		op = e.Op
	}
	f := &filter{column: column, test: ordered(op, values)}
	if op == sql.Eq || op == sql.In {
		f = oneOf(column, values)
	} else if t == pinot.String {
		return nil, false // how strings are ordered depends on how they are stored
	}
	return c.heedingNulls(f, negated), true
}

// someRows compiles the test that a stored count is above zero.
func (c *compiler) someRows(e *sql.Operation) (*filter, bool) {
	name, isColumn := e.Args[0].(*sql.Column)
	if !isColumn || e.Op != sql.Gt || e.Args[1].String() != "0" {
		return nil, false
	}
	column := c.position(name.Name.Text)
	return &filter{column: column, positive: true}, column >= 0 && c.fields[column].t == pinot.Long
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
func (c *compiler) timeComparison(column int, e *sql.Operation) (*filter, bool) {
	for _, arg := range e.Args[1:] {
		literal, _ := arg.(*sql.Literal)
		timestamp := c.time.Type == pinot.Timestamp
		text := timestamp && literal != nil && literal.Kind == sql.StringLiteral && len(literal.Text) >= len(time.DateTime) && literal.Text[4] == '-'
		moved := movesInstant(arg) && (timestamp || c.time.Type == pinot.Long)
		if !text && !moved && literalOf(arg, c.time.Type).IsNull() && (!timestamp || literalOf(arg, pinot.Long).IsNull()) {
			return nil, false
		}
	}
	predicate, _ := c.time.Compare(e, c.dialect)
	if predicate == nil {
		return nil, false
	}
	// The plan reads no grain in which the answer changes or is in doubt.
	return &filter{column: column, test: func(v pinot.Value) bool { return predicate.Surely.Has(c.instant(v)) }}, true
}

// movesInstant reports whether e adds steps to a number, as TIMESTAMPADD(DAY, -7, now()) does once it is bound.
func movesInstant(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	if !ok || call.Func() != "timestampadd" && call.Func() != "dateadd" || len(call.Args) != 3 {
		return false
	}
	return !literalOf(call.Args[1], pinot.Int).IsNull() && !literalOf(call.Args[2], pinot.Long).IsNull()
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
