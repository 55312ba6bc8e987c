package delta

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// A query is bound to a tree of nodes that keeps only what the rules need: where each column comes
// from, and which columns a join makes equal. Filters and aggregates are left out, since the rules
// hold whatever those are.

// kind is the values that can be compared with each other.
type kind int

const (
	untracked kind = iota
	whole          // INT, LONG, and TIMESTAMP as milliseconds
	text
)

func kindOf(field pinot.Field) kind {
	switch {
	case field.MultiValue():
		return untracked
	case field.Type.Integral() || field.Type == pinot.Timestamp:
		return whole
	case field.Type == pinot.String:
		return text
	}
	return untracked
}

// column is one output of a node.
type column struct {
	name string
	// field is the column of an input that this one shows. It has no Name if there is none.
	field pinot.Field
	// from is where it is in each of the node's operands.
	from []ref
	// merged says that USING has hidden the column from names with no qualifier.
	merged bool
}

// ref is a column, or the start of its time's unit.
type ref struct {
	*column
	unit string
}

func (r ref) kind() kind {
	if r.column == nil {
		return untracked
	}
	return kindOf(r.field)
}

// in gives the ref in one of its node's operands. It is untracked if it would take two units.
func (r ref) in(operand int) ref {
	inner := r.from[operand]
	if inner.unit != "" && r.unit != "" {
		return ref{}
	}
	inner.unit += r.unit
	return inner
}

// find gives the one column of a name, if that is tracked.
func find(columns []*column, name string) (ref, bool) {
	named := slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return !strings.EqualFold(c.name, name) })
	if len(named) != 1 {
		return ref{}, false
	}
	found := ref{column: named[0]}
	return found, found.kind() != untracked
}

// node is a relation.
type node interface {
	outputs() []*column
	// holds reports whether the rules can reach a scan in the node.
	holds(*scan) bool
	// The rules are described where the functions of the same names are.
	dirty(changed *scan, c ref) *trail
	follow(from ref, values *trail, to ref) *trail
	narrow(c ref, values *trail) []filter
}

// scan is one place where the query names an input.
type scan struct {
	input   *Input
	source  *sql.Source
	columns []*column
}

// block is one SELECT: it filters, groups or computes the rows of its operand.
type block struct {
	operand node
	columns []*column
	// partition has the operand's columns that every window is partitioned by.
	partition []ref
	windowed  bool
}

// combination is a UNION, an INTERSECT or an EXCEPT.
type combination struct {
	operands []node
	columns  []*column
}

// join joins two sides.
type join struct {
	sides [2]side
	// either is COALESCE of the two keys, if the join has keys.
	either *column
	// onlyKeys says that the equality of the keys is the join's whole condition.
	onlyKeys bool
}

// side is one operand of a join.
type side struct {
	node
	// key equals the other side's in every pair of rows. It is untracked if the join has no such equality.
	key ref
	// padded says that the other side's rows are kept when they have no match here.
	padded bool
}

// opaque is a relation that the rules do not cover.
type opaque struct{ columns []*column }

func (s *scan) outputs() []*column        { return s.columns }
func (b *block) outputs() []*column       { return b.columns }
func (c *combination) outputs() []*column { return c.columns }
func (o *opaque) outputs() []*column      { return o.columns }
func (j *join) outputs() []*column {
	return slices.Concat(j.sides[0].outputs(), j.sides[1].outputs())
}

func (s *scan) holds(other *scan) bool { return s == other }
func (b *block) holds(s *scan) bool    { return b.operand.holds(s) }
func (j *join) holds(s *scan) bool     { return j.sides[0].holds(s) || j.sides[1].holds(s) }
func (*opaque) holds(*scan) bool       { return false }
func (c *combination) holds(s *scan) bool {
	return slices.ContainsFunc(c.operands, func(operand node) bool { return operand.holds(s) })
}

func offers(n node, c ref) bool { return slices.Contains(n.outputs(), c.column) }

// from gives the join's sides, first the one that passes a test.
func (j *join) from(isNear func(side) bool) (near, far side) {
	if isNear(j.sides[0]) {
		return j.sides[0], j.sides[1]
	}
	return j.sides[1], j.sides[0]
}
