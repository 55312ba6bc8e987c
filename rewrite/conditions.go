package rewrite

import (
	"decant/internal/rel"
	"decant/internal/sql"
)

// operatorOf is empty unless e is an operation.
func operatorOf(e sql.Expr) sql.Operator {
	if operation, ok := e.(*sql.Operation); ok {
		return operation.Op
	}
	return ""
}

// leaves are the tests that a condition joins with AND, OR and NOT.
func leaves(condition sql.Expr) (tests []sql.Expr) {
	op := operatorOf(condition)
	if op == sql.And || op == sql.Or || op == sql.Not {
		for _, operand := range sql.Children(condition) {
			tests = append(tests, leaves(operand)...)
		}
	} else if condition != nil {
		tests = append(tests, condition)
	}
	return tests
}

// negates reports whether Pinot runs a part of the condition as a NOT over another filter.
func negates(condition sql.Expr) bool {
	return sql.Find(condition, func(e sql.Expr) bool {
		op := operatorOf(e)
		return op == sql.Not || op == sql.NotLike || op == sql.NotBetween
	}) != nil
}

func (q *prepared) timeColumn() string { return q.table.Inventory.Table.TimeColumn() }

// tangled reports whether a test is more than a comparison of one value with others:
// it has a NULL or a condition of its own, or reads a column twice.
func (q *prepared) tangled(test sql.Expr) bool {
	read := map[string]bool{}
	return sql.Find(test, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Literal:
			return e.Kind == sql.NullLiteral
		case *sql.Column:
			again := read[e.Name.Text]
			read[e.Name.Text] = true
			return again && e.Name.Text != q.timeColumn()
		}
		return chooses(e) || e != test && rel.Predicate(e)
	}) != nil
}

// chooses reports whether e picks one of several values by a condition.
func chooses(e sql.Expr) bool {
	_, isCase := e.(*sql.Case)
	call, isCall := e.(*sql.Call)
	return isCase || isCall && call.Func() == "nullif"
}
