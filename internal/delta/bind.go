package delta

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// binder turns a query into nodes. What it cannot resolve for certain stays untracked.
type binder struct {
	scans []*scan
}

func newBinder(query *sql.Select, resolve Resolver) (*binder, error) {
	traits := sql.TraitsOf(query)
	if traits.Gapfills {
		return nil, errors.New("GAPFILL looks at all the rows together")
	}
	if anyColumn(query, func(c *sql.Column) bool { return strings.HasPrefix(c.Name.Text, "$") }) {
		return nil, errors.New("the query reads a virtual column, which can change with no new row")
	}
	if anyColumn(query, func(c *sql.Column) bool { return len(c.Qualifier) > 1 }) {
		return nil, errors.New("a column is named with its database, which no subquery can stand for")
	}
	b := &binder{}
	for _, source := range traits.Tables {
		input, _ := resolve(source.Table)
		if input == nil {
			return nil, fmt.Errorf("%v is not known as a whole table or a view", source.Table)
		}
		s := &scan{input: input, source: source}
		for _, field := range input.Columns {
			s.columns = append(s.columns, &column{name: field.Name, field: field})
		}
		b.scans = append(b.scans, s)
	}
	return b, nil
}

func anyColumn(query *sql.Select, test func(*sql.Column) bool) (found bool) {
	sql.Walk(query, sql.Visitor{Expr: func(e sql.Expr) {
		column, isColumn := e.(*sql.Column)
		found = found || isColumn && test(column)
	}})
	return found
}

func (b *binder) query(query *sql.Select) node {
	// ROLLUP and its like put nulls in the place of keys.
	rollsUp := slices.ContainsFunc(query.GroupBy, func(key sql.Expr) bool { return sql.Find(key, isGroupingSet) != nil })
	switch {
	case query.Limited() || rollsUp:
		return &opaque{}
	case query.Nested != nil:
		return b.query(query.Nested)
	case query.Set != nil:
		return b.combination(query.Set)
	case query.From == nil:
		return &opaque{}
	}
	return b.block(query)
}

func isGroupingSet(e sql.Expr) bool {
	_, isList := e.(*sql.List)
	call, isCall := e.(*sql.Call)
	return isList || isCall && slices.Contains([]string{"rollup", "cube", "groupingsets"}, call.Func())
}

func (b *binder) combination(set *sql.SetOperation) node {
	u := &combination{}
	for _, operand := range set.Operands {
		n := b.query(operand)
		if !inKnownOrder(operand) || len(u.operands) > 0 && len(n.outputs()) != len(u.operands[0].outputs()) {
			return &opaque{}
		}
		u.operands = append(u.operands, n)
	}
	for i, first := range u.operands[0].outputs() {
		c := &column{name: first.name, field: first.field}
		for _, operand := range u.operands {
			from := ref{column: operand.outputs()[i]}
			c.from = append(c.from, from)
			if !alike(from, ref{column: first}) {
				c.field = pinot.Field{}
			}
		}
		u.columns = append(u.columns, c)
	}
	return u
}

// alike reports whether Pinot compares two columns as they are, with no cast.
func alike(a, b ref) bool {
	return a.kind() != untracked && a.kind() == b.kind() && (a.field.Type == pinot.Timestamp) == (b.field.Type == pinot.Timestamp)
}

// inKnownOrder reports whether a query's outputs can be told by their positions, which those of a * cannot.
func inKnownOrder(query *sql.Select) bool {
	if query.Nested != nil {
		return inKnownOrder(query.Nested)
	}
	return !slices.ContainsFunc(query.Items, func(item sql.SelectItem) bool { _, star := item.Expr.(*sql.Star); return star })
}

func (b *binder) block(query *sql.Select) node {
	from := b.from(query)
	n := &block{operand: from.node}
	show := func(name string, source ref) {
		c := &column{name: name, from: []ref{source}}
		if source.kind() != untracked {
			c.field = source.field
		}
		n.columns = append(n.columns, c)
	}
	for _, item := range query.Items {
		name := item.Alias.Text
		switch e := item.Expr.(type) {
		case *sql.Star:
			for _, c := range from.relations.columns(e.Qualifier) {
				show(c.name, ref{column: c})
			}
			continue
		case *sql.Column:
			if name == "" {
				name = e.Name.Text
			}
		}
		show(name, from.output(item.Expr))
	}
	n.partition, n.windowed = partitionOf(query, from.relations)
	return n
}

// steadyUnits are those that Pinot's optimizer turns into the right range when a filter tests them.
var steadyUnits = []string{"SECOND", "MINUTE", "HOUR", "DAY"}

// output resolves a column, DATETRUNC of a column, or COALESCE of the two keys of the last join.
func (f *from) output(e sql.Expr) ref {
	call, isCall := e.(*sql.Call)
	if !isCall || len(call.Args) != 2 {
		return f.relations.resolve(e)
	}
	first := f.relations.resolve(call.Args[0])
	second := f.relations.resolve(call.Args[1])
	unit, isLiteral := call.Args[0].(*sql.Literal)
	j, isJoin := f.node.(*join)
	switch {
	case call.Func() == "datetrunc" && isLiteral && second.kind() == whole && slices.Contains(steadyUnits, strings.ToUpper(unit.Text)):
		return ref{second.column, strings.ToUpper(unit.Text)}
	case call.Func() == "coalesce" && isJoin && j.either != nil:
		keys := []ref{j.sides[0].key, j.sides[1].key}
		if first != second && slices.Contains(keys, first) && slices.Contains(keys, second) {
			return ref{column: j.either}
		}
	}
	return ref{}
}

// partitionOf gives the columns by which all of a query's windows are partitioned.
func partitionOf(query *sql.Select, relations relations) (partition []ref, windowed bool) {
	note := func(e sql.Expr) bool {
		analytic, ok := e.(*sql.Analytic)
		if !ok || analytic.Over == nil {
			return false
		}
		var own []ref
		for _, e := range analytic.Over.PartitionBy {
			// A name that is also an alias may mean either.
			if c := relations.resolve(e); c.kind() != untracked && relations.resolve(query.Resolve(e)) == c {
				own = append(own, c)
			}
		}
		if !windowed {
			partition = own
		}
		partition = slices.DeleteFunc(partition, func(c ref) bool { return !slices.Contains(own, c) })
		windowed = true
		return false
	}
	for _, item := range query.Items {
		sql.Find(item.Expr, note)
	}
	sql.Find(query.Having, note)
	sql.Find(query.Qualify, note)
	return partition, windowed
}
