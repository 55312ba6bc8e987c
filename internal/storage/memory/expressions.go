package memory

import (
	"maps"
	"slices"

	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
)

// soleColumn gives the position of the one key column that e depends on, or -1.
func (c *compiler) soleColumn(e sql.Expr) int {
	names := rel.Columns(e)
	if len(names) != 1 || c.lookUp == nil || seesNulls(e) || rel.LooksUp(e) {
		return -1
	}
	column, _ := c.keyColumn(sql.Col(names[0]))
	return column
}

// ask notes that the scan depends on a question. Until Pinot has answered, it gives a lookup
// of no values, so that compiling goes on and finds the other questions.
func (c *compiler) ask(q question) *lookup {
	answer := c.lookUp(q)
	c.uses = append(c.uses, use{q, answer})
	if answer == nil {
		return &lookup{resultType: pinot.Boolean}
	}
	return answer
}

// askedKey compiles a key or a derived output, or gives no type.
func (c *compiler) askedKey(where clause, e sql.Expr, queryKeys []sql.Expr) (key, pinot.DataType) {
	q := question{clause: where, expr: e, column: c.soleColumn(e)}
	if q.column < 0 {
		return key{}, ""
	}
	for _, k := range queryKeys {
		if c.soleColumn(k) == q.column {
			q.keys = append(q.keys, k)
		}
	}
	answer := c.ask(q)
	return key{column: q.column, compute: answer.result}, answer.resultType
}

func (c *compiler) askedFilter(e sql.Expr, column int) *filter {
	answer := c.ask(question{clause: inWhere, expr: e, column: column})
	return &filter{column: column, test: answer.passes, equals: answer.passing}
}

// filter compiles a condition. It is nil, and ok, for no condition.
//
// Pinot gets the terms on one column together and with their NOT, since it merges and inverts
// comparisons before it runs them. For that reason a NOT over several columns must be plain.
func (c *compiler) filter(e sql.Expr) (f *filter, ok bool) {
	if c.mode.Nulls && negates(e) {
		return nil, false
	}
	if f, ok := c.plainFilter(e); ok {
		return f, true
	}
	operation, _ := e.(*sql.Operation)
	if operation != nil && (operation.Op == sql.And || operation.Op == sql.Or) {
		return c.junction(operation)
	}
	column := c.soleColumn(e)
	if column < 0 {
		return nil, false
	}
	return c.askedFilter(e, column), true
}

// junction compiles an AND or an OR of which some terms are not plain.
func (c *compiler) junction(e *sql.Operation) (*filter, bool) {
	var terms []*filter
	asked := map[int][]sql.Expr{} // by column
	for _, arg := range e.Args {
		term, ok := c.plainFilter(arg)
		if !ok {
			column := c.soleColumn(arg)
			if column >= 0 {
				asked[column] = append(asked[column], arg)
				continue
			}
			term, ok = c.filter(arg)
		}
		if !ok {
			return nil, false
		}
		terms = append(terms, term)
	}
	for _, column := range slices.Sorted(maps.Keys(asked)) {
		terms = append(terms, c.askedFilter(sql.Apply(e.Op, asked[column]...), column))
	}
	if e.Op == sql.Or {
		return anyOf(terms), true
	}
	return &filter{terms: terms}, true
}
