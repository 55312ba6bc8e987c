package rel

import (
	"decant/internal/reason"
	"decant/internal/sql"
)

// An alias, a position or a subquery's column stands for an expression, so a short query
// can bind to a vast one. These limits keep it in proportion to its text.
const (
	maxSubstituted = 200_000 // nodes, over the whole query
	maxDepth       = 200     // of a substituted expression, and of subqueries
)

var errTooLarge = reason.UnsupportedQuery.Errorf(
	"with its aliases and subqueries written out, the query gains over %d terms or nests over %d deep", maxSubstituted, maxDepth)

// Size counts the nodes of an expression. A long literal counts as several.
func Size(e sql.Expr) int {
	nodes, _ := measure(e)
	return nodes
}

func measure(e sql.Expr) (nodes, depth int) {
	const bytesPerNode = 64
	if e == nil {
		return 0, 0
	}
	if literal, ok := e.(*sql.Literal); ok {
		return 1 + len(literal.Text)/bytesPerNode, 1
	}
	for _, child := range sql.Children(e) {
		childNodes, childDepth := measure(child)
		nodes += childNodes
		depth = max(depth, childDepth)
	}
	return nodes + 1, depth + 1
}

// substitute gives the expression that a name or a position stands for, and counts it.
// Past the limits it fails the binding, and gives a stand-in that costs nothing.
func (b *binder) substitute(e sql.Expr) sql.Expr {
	if *b.substituted <= maxSubstituted {
		nodes, depth := measure(e)
		*b.substituted += max(nodes-1, 0)
		if *b.substituted <= maxSubstituted && depth <= maxDepth {
			return e
		}
	}
	*b.substituted = maxSubstituted + 1
	b.fail(errTooLarge)
	return sql.Int(0)
}
