package cut

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/rel"
	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// splitter takes one SELECT that groups apart: into a core, which groups some of its operands, and
// the rest, which reads the core in their place. It keeps the first error.
type splitter struct {
	query  *sql.Select
	from   *joins.From
	inside []*joins.Operand
	nulls  bool
	// regroups says that the rest joins or filters the core's groups, and so must group them again.
	// Otherwise the core's groups are the query's.
	regroups bool

	core *sql.Select
	// source is how the rest names the core.
	source  *sql.Source
	outputs map[string]sql.Expr // the core's columns, by the identity of what they hold
	// grouping has the identities of the core's keys that GROUP BY reads. Nothing else of a row can be
	// read once afterGrouping is set.
	grouping      map[string]bool
	afterGrouping bool
	inAggregate   bool
	err           error
}

func newSplitter(s *sql.Select, from *joins.From, inside []*joins.Operand, nulls bool) *splitter {
	x := &splitter{query: s, from: from, inside: inside, nulls: nulls, core: &sql.Select{}, outputs: map[string]sql.Expr{}}
	x.source = &sql.Source{Alias: inside[0].Source.Name()}
	if x.source.Alias.Text == "" {
		x.source.Alias = sql.Name("decant_groups")
	}
	x.regroups = len(inside) < len(from.Operands) || len(subqueries(from.Terms...)) > 0
	return x
}

func (x *splitter) refuse(format string, args ...any) {
	if x.err == nil {
		x.err = unsupported(format, args...)
	}
}

func (x *splitter) split() (core, rest *sql.Select, err error) {
	s := x.query
	if s.DistinctGroups || s.Windows != nil {
		return nil, nil, unsupported("the SELECT has GROUP BY DISTINCT or named windows")
	}
	rest = &sql.Select{Distinct: s.Distinct, Limit: s.Limit, Offset: s.Offset}
	x.splitFrom(rest)
	x.splitGroups(rest)
	for i, item := range s.Items {
		if column, ok := item.Expr.(*sql.Column); ok && item.Alias.Text == "" {
			item.Alias = column.Name
		}
		item.Expr = x.outside(item.Expr)
		if _, ok := item.Expr.(*sql.Column); ok && item.Alias.Text == "" {
			item.Alias = sql.Quote(nameAt(s.Items[i], i))
		}
		rest.Items = append(rest.Items, item)
	}
	rest.Qualify = x.afterSelect(s.Qualify)
	for _, item := range s.OrderBy {
		if x.from.Output(item.Expr) == nil {
			item.Expr = x.afterSelect(item.Expr)
		}
		rest.OrderBy = append(rest.OrderBy, item)
	}
	// A total has a row even if its tables have none, and a join would take that for a match.
	if x.regroups && x.core.GroupBy == nil {
		x.refuse("nothing joins the grouped tables to the others")
	}
	if x.err == nil && !plain(x.core) {
		x.refuse("the keys, aggregates or filter are not plain expressions")
	}
	return x.core, rest, x.err
}

// splitFrom gives the core its operands and the terms that read nothing else, and the rest the others.
func (x *splitter) splitFrom(rest *sql.Select) {
	var inside []*joins.Operand
	outside := []*joins.Operand{{Source: x.source}}
	for _, operand := range x.from.Operands {
		moved := &joins.Operand{Source: operand.Source, Left: operand.Left}
		if !slices.Contains(x.inside, operand) {
			for _, term := range operand.On {
				moved.On = append(moved.On, x.outside(term))
			}
			outside = append(outside, moved)
			continue
		}
		for _, term := range operand.On {
			if !x.within(term) {
				x.refuse("the outer join with %v reads another table", operand.Source.Name())
			}
			moved.On = append(moved.On, x.qualified(term))
		}
		inside = append(inside, moved)
	}
	x.core.From = joins.Chain(inside)
	rest.From = joins.Chain(outside)
	for _, term := range x.from.Terms {
		switch {
		case x.within(term):
			x.core.Where = sql.Apply(sql.And, x.core.Where, x.qualified(term))
		case x.regroups:
			rest.Where = sql.Apply(sql.And, rest.Where, x.outside(term))
		default:
			x.refuse("the filter reads a column that its tables lack")
		}
	}
}

// splitGroups deals with GROUP BY and HAVING.
func (x *splitter) splitGroups(rest *sql.Select) {
	s := x.query
	x.grouping = map[string]bool{}
	for _, term := range s.GroupBy {
		key := rel.ByPosition(term, s.Items)
		if key == nil {
			key = x.withoutAliases(term)
		}
		if x.regroups {
			x.outside(key) // which gives the core the keys that an alias or a position needs
			rest.GroupBy = append(rest.GroupBy, x.afterSelect(term))
			continue
		}
		if !x.within(key) || rel.Constant(key) {
			x.refuse("%v is not a plain expression of the table's columns", term)
		}
		x.key(key)
	}
	x.afterGrouping = s.GroupBy != nil || len(aggregatesIn(expressionsOf(s)...)) > 0
	if x.regroups {
		rest.Having = x.afterSelect(s.Having)
	} else {
		rest.Where = x.outside(x.withoutAliases(s.Having))
	}
}

func (x *splitter) aliased(e sql.Expr) sql.Expr {
	output, err := x.from.Aliased(e)
	if x.err == nil {
		x.err = err
	}
	return output
}

func (x *splitter) withoutAliases(e sql.Expr) sql.Expr { return sql.Replace(e, x.aliased) }

// afterSelect is outside for a clause that sees the select list's aliases. Those stay as they are, since
// a table whose columns are not known may have the name too. None may be inside an aggregate.
func (x *splitter) afterSelect(e sql.Expr) sql.Expr {
	for _, column := range joins.Columns(e) {
		x.aliased(column)
	}
	return x.restate(e, true)
}

// outside restates an expression for the rest of the query.
func (x *splitter) outside(e sql.Expr) sql.Expr { return x.restate(e, false) }

func (x *splitter) restate(e sql.Expr, seesAliases bool) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		switch {
		case aggregate.Is(e):
			x.inAggregate = true
			defer func() { x.inAggregate = false }()
			return x.aggregate(e.(*sql.Call))
		case x.isKey(e):
			return x.key(e)
		}
		switch e := e.(type) {
		case *sql.Analytic:
			return x.window(e, seesAliases)
		case *sql.Column:
			if !seesAliases || x.from.Output(e) == nil {
				x.checkOutside(e)
			}
		case *sql.Star:
			x.refuse("a SELECT that groups has a *")
		case *sql.List:
			if !strings.HasPrefix(e.Opener, "EXISTS") {
				x.refuse("%v is not a plain expression", e)
			}
		case *sql.Call:
			if !rel.RowWise(sql.Fn(e.Name)) || e.Distinct || e.Filter != nil {
				x.refuse("%s is neither an aggregate that can be merged nor a function known to be deterministic", e.Name)
			}
		}
		x.checkNullTest(e)
		return nil
	})
}

// isKey reports whether the core is to give e. If the groups are made again, that is any expression
// of a row of the operands inside, as large as can be, since Pinot too computes those before it joins.
func (x *splitter) isKey(e sql.Expr) bool {
	if !x.within(e) || len(joins.Columns(e)) == 0 {
		return false
	}
	if x.afterGrouping && !x.inAggregate {
		return x.grouping[x.identity(e)]
	}
	return x.regroups && !TestsNull(e)
}

// checkOutside refuses a column that the rest cannot be shown to have.
func (x *splitter) checkOutside(column *sql.Column) {
	owner := x.from.Owner(column)
	unknown := slices.ContainsFunc(x.from.Operands, func(o *joins.Operand) bool { return !o.Known() })
	switch {
	case slices.Contains(x.inside, owner):
		x.refuse("%v is neither a key nor inside an aggregate", column)
	case owner == nil && (column.Qualifier != nil || !unknown):
		x.refuse("%v is not a column of exactly one of the SELECT's tables", column)
	}
}

// checkNullTest refuses a test for nulls that Pinot may run on a table's rows, where it sees more of them.
func (x *splitter) checkNullTest(e sql.Expr) {
	itself := sql.MapChildren(e, func(sql.Expr) sql.Expr { return sql.Int(0) })
	if !x.regroups || !TestsNull(itself) || len(aggregatesIn(e)) > 0 {
		return
	}
	if slices.ContainsFunc(joins.Columns(e), func(column *sql.Column) bool { return x.within(column) }) {
		x.refuse("a test for the nulls of a grouped table is neither in WHERE nor by itself")
	}
}

// window leaves a window's own function to the rest, though it is spelt like an aggregate.
func (x *splitter) window(window *sql.Analytic, seesAliases bool) sql.Expr {
	if window.Over == nil {
		x.refuse("%v cannot be merged", window)
	}
	operand := func(e sql.Expr) sql.Expr {
		if _, star := e.(*sql.Star); star {
			return e
		}
		return x.restate(e, seesAliases)
	}
	return sql.MapChildren(window, func(child sql.Expr) sql.Expr {
		if child == window.Call {
			return sql.MapChildren(child, operand)
		}
		return operand(child)
	})
}

// within reports whether the core could compute e for each row.
func (x *splitter) within(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		switch e := e.(type) {
		case *sql.Column:
			return !slices.Contains(x.inside, x.from.Owner(e))
		case *sql.Subquery, *sql.Analytic:
			return true
		}
		return aggregate.Is(e)
	}) == nil
}

// qualified spells the columns of e so that they mean the same among fewer operands.
func (x *splitter) qualified(e sql.Expr) sql.Expr {
	return x.respell(e, func(owner *joins.Operand, name sql.Ident) sql.Expr { return owner.Column(name) })
}

// identity is equal for the spellings of one expression.
func (x *splitter) identity(e sql.Expr) string {
	return sql.Canonical(x.respell(e, func(owner *joins.Operand, name sql.Ident) sql.Expr {
		return sql.Col(strings.ToLower(owner.Source.Name().Text + "." + name.Text))
	}))
}

func (x *splitter) respell(e sql.Expr, spell func(*joins.Operand, sql.Ident) sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		column, ok := e.(*sql.Column)
		if !ok || x.from.Owner(column) == nil {
			return nil
		}
		return spell(x.from.Owner(column), column.Name)
	})
}

// key gives the core's column for an expression, and groups by that if need be.
func (x *splitter) key(e sql.Expr) sql.Expr {
	if x.outputs[x.identity(e)] == nil {
		x.core.GroupBy = append(x.core.GroupBy, x.qualified(e))
	}
	if x.grouping != nil && !x.inAggregate {
		x.grouping[x.identity(e)] = true
	}
	return x.output(e)
}

// output gives the core's column for a key or an aggregate, and adds one if need be.
func (x *splitter) output(e sql.Expr) sql.Expr {
	identity := x.identity(e)
	if x.outputs[identity] == nil {
		name := sql.Name(fmt.Sprint("decant_", len(x.core.Items)))
		x.core.Items = append(x.core.Items, sql.SelectItem{Expr: x.qualified(e), Alias: name})
		x.outputs[identity] = &sql.Column{Qualifier: []sql.Ident{x.source.Alias}, Name: name}
	}
	return x.outputs[identity]
}
