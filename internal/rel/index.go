package rel

import (
	"slices"
	"strings"

	"decant/internal/sql"
)

// Index finds expressions in a list, in any spelling, in a time that does not grow with
// the list. Its zero value is an empty list.
type Index struct {
	positions map[string]int // by canonical text
	length    int
	computed  bool // the list has more than columns
}

// NewIndex indexes a list.
func NewIndex(list []sql.Expr) *Index {
	index := &Index{}
	for _, e := range list {
		index.Append(e)
	}
	return index
}

// Append adds an expression to the end of the list.
func (x *Index) Append(e sql.Expr) {
	if x.positions == nil {
		x.positions = map[string]int{}
	}
	text := sql.Canonical(e)
	if _, known := x.positions[text]; !known {
		x.positions[text] = x.length
	}
	_, isColumn := e.(*sql.Column)
	x.computed = x.computed || !isColumn
	x.length++
}

// Of gives the first position of an expression, or -1.
func (x *Index) Of(e sql.Expr) int {
	_, isColumn := e.(*sql.Column)
	if !isColumn && !x.computed {
		return -1 // only a column can match, so e need not be printed
	}
	if position, known := x.positions[sql.Canonical(e)]; known {
		return position
	}
	return -1
}

// IndexOf finds an expression in a list, in any spelling, or gives -1. For more than a
// few searches, use an Index.
func IndexOf(list []sql.Expr, e sql.Expr) int {
	canonical := sql.Canonical(e)
	return slices.IndexFunc(list, func(other sql.Expr) bool { return sql.Canonical(other) == canonical })
}

// names finds the items of a select list by their aliases.
type names struct {
	ignoresCase bool
	exprs       map[string][]sql.Expr
}

func namesOf(items []sql.SelectItem, ignoresCase bool) names {
	n := names{ignoresCase: ignoresCase, exprs: map[string][]sql.Expr{}}
	for _, item := range items {
		key := n.key(item.Alias.Text)
		n.exprs[key] = append(n.exprs[key], item.Expr)
	}
	return n
}

func (n names) key(name string) string {
	if n.ignoresCase {
		return strings.ToLower(strings.ToUpper(name)) // some letters have two lower cases
	}
	return name
}

// find gives all that have a name. The caller must not change the slice.
func (n names) find(name string) []sql.Expr { return n.exprs[n.key(name)] }
