package memory

import (
	"slices"
	"strings"
	"sync"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// clause is where in a query an expression stands. Pinot has other code for each, and may
// compare or type a value in one as it would not in another.
type clause string

const (
	inWhere   clause = "WHERE"
	inGroupBy clause = "GROUP BY"
	inSelect  clause = "SELECT" // computed from the keys, after grouping
)

// question is an expression of one key column, for Pinot to evaluate on each of its values.
type question struct {
	clause clause
	expr   sql.Expr
	column int
	// keys are the query's keys that an expression inSelect may be computed from.
	keys []sql.Expr
}

// lookup is Pinot's answer to a question. Its results do not change once it is made.
type lookup struct {
	// results has an entry for each value that was evaluated. Those of a condition are booleans.
	results    map[pinot.Value]pinot.Value
	resultType pinot.DataType
	passing    []pinot.Value // the values for which a condition holds
	bytes      int64

	mu      sync.Mutex
	covered map[partID]bool // parts that are known to have no other values
}

// mostCovered bounds what a lookup remembers of parts, which come and go.
const mostCovered = 4096

func newLookup(of clause, results map[pinot.Value]pinot.Value, resultType pinot.DataType) *lookup {
	const entryBytes = 160 // two values in a map with room to spare, and one in a list
	l := &lookup{results: results, resultType: resultType, covered: map[partID]bool{}}
	for value, result := range results {
		l.bytes += entryBytes + int64(len(value.Text())+len(result.Text()))
		if of == inWhere && result == pinot.Bool(true) {
			l.passing = append(l.passing, value)
		}
	}
	return l
}

func (l *lookup) result(v pinot.Value) pinot.Value { return l.results[v] }

func (l *lookup) passes(v pinot.Value) bool { return l.results[v] == pinot.Bool(true) }

// covers reports whether each value that some parts have in a column was evaluated.
func (l *lookup) covers(parts []*held, column int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, part := range parts {
		if l.covered[part.id] {
			continue
		}
		if !l.hasAll(&part.columns[column]) {
			return false
		}
		if len(l.covered) == mostCovered {
			clear(l.covered)
		}
		l.covered[part.id] = true
	}
	return true
}

func (l *lookup) hasAll(c *column) bool {
	if c.dictionary == nil {
		return true // the part has no rows
	}
	for code, value := range c.dictionary.all() {
		if c.count(int32(code)) == 0 {
			continue // only a neighbour has it
		}
		if _, evaluated := l.results[value]; !evaluated {
			return false
		}
	}
	return true
}

// use is a question that a Scan depends on. Its lookup is nil if Pinot has not answered yet.
type use struct {
	question
	lookup *lookup
}

// unanswered lists the questions that have no answer for some value of the scan's parts.
func (s *Scan) unanswered() (open []question) {
	for _, u := range s.uses {
		if u.lookup == nil || !u.lookup.covers(s.parts, u.column) {
			open = append(open, u.question)
		}
	}
	return open
}

// seesNulls reports whether e may tell a null from the default value that stands for it.
// Without null handling, Pinot's answer has the two as one value.
func seesNulls(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Operation:
			return slices.Contains([]sql.Operator{sql.IsNull, sql.IsNotNull, sql.DistinctFrom, sql.NotDistinctFrom}, e.Op)
		case *sql.Call:
			return e.Func() == "coalesce" || strings.Contains(e.Func(), "null")
		}
		return false
	}) != nil
}
