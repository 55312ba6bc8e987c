// Package joins reads the FROM clause of a SELECT for the multi-stage engine, says which operand
// each column belongs to, and compares the join of a query with that of a view.
//
// A join of whole tables is restated over one flat table, whose columns are named table.column.
// The matcher for one table then decides about filters, keys and aggregates.
//
// Names are compared in any letter case, as brokers do by default. The errors are reasons.
package joins

import (
	"cmp"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Schemas gives the table that a query names, or nil if its columns are not known.
type Schemas func(sql.TableName) *pinot.Table

// Operand is a table or a subquery that FROM joins.
type Operand struct {
	Source *sql.Source
	// Table is set if the Source names a table whose columns are known.
	Table *pinot.Table
	// Left says that the operand is the right side of a LEFT JOIN, whose conditions are On.
	Left bool
	On   []sql.Expr

	columns []string // nil if they are not known
}

// Known reports whether the operand's columns are known.
func (o *Operand) Known() bool { return o.columns != nil }

func (o *Operand) has(name string) bool {
	return slices.ContainsFunc(o.columns, func(column string) bool { return strings.EqualFold(column, name) })
}

// Column names one of the operand's columns.
func (o *Operand) Column(name sql.Ident) *sql.Column {
	qualifier := o.Source.Name()
	if qualifier.Text == "" {
		return &sql.Column{Name: name}
	}
	return &sql.Column{Qualifier: []sql.Ident{qualifier}, Name: name}
}

// From is the rows that a SELECT reads: the product of the operands that are not Left, joined in
// turn with those that are, and filtered by the Terms.
type From struct {
	Operands []*Operand
	// Terms are those of WHERE and of the inner joins' conditions.
	Terms []sql.Expr

	query   *sql.Select
	schemas Schemas
	// shared gives the operand that stands for each column of a USING, by its lower-case name.
	shared map[string]*Operand
	// early are the columns of the joins' conditions, each with the operands that it could see.
	early map[*sql.Column][]*Operand
}

func unsupported(format string, args ...any) error {
	return reason.UnsupportedQuery.Errorf(format, args...)
}

// ReadFrom reads a SELECT that has a FROM.
func ReadFrom(s *sql.Select, schemas Schemas) (*From, error) {
	f := &From{query: s, schemas: schemas, shared: map[string]*Operand{}, early: map[*sql.Column][]*Operand{}}
	if s.Hints != nil {
		return nil, unsupported("a hint may change what a join or an aggregate gives")
	}
	if err := f.add(s.From); err != nil {
		return nil, err
	}
	for column, visible := range f.early {
		owner := f.Owner(column)
		if owner != nil && !slices.Contains(visible, owner) {
			return nil, unsupported("%v is also a column of a table that is joined later; qualify it", column)
		}
	}
	f.Terms = append(f.Terms, sql.Terms(sql.And, s.Where)...)
	return f, nil
}

func (f *From) add(source *sql.Source) error {
	if source.Lateral || source.Hints != nil || source.Unnest != nil || source.Pivot != nil {
		return unsupported("FROM has a hint, LATERAL, UNNEST or PIVOT")
	}
	if source.Join != nil {
		return f.addJoin(source)
	}
	operand := &Operand{Source: source, columns: columnsOf(source, f.schemas)}
	if source.IsTable() && source.Columns == nil {
		operand.Table = f.schemas(source.Table)
	}
	f.Operands = append(f.Operands, operand)
	return nil
}

func (f *From) addJoin(source *sql.Source) error {
	join := *source.Join
	if join.Kind == sql.RightJoin {
		join.Kind = sql.LeftJoin
		join.Left = source.Join.Right
		join.Right = source.Join.Left
	}
	inner := slices.Contains([]sql.JoinKind{sql.InnerJoin, sql.CommaJoin, sql.CrossJoin}, join.Kind)
	left := join.Kind == sql.LeftJoin && join.Right.Join == nil
	if !inner && !left || join.Natural || source.Alias.Text != "" {
		return unsupported("only inner joins, and outer joins that pad one table or subquery, can be taken apart")
	}
	first := len(f.Operands)
	if err := f.add(join.Left); err != nil {
		return err
	}
	middle := len(f.Operands)
	if err := f.add(join.Right); err != nil {
		return err
	}
	terms, err := f.using(join.Using, f.Operands[first:middle], f.Operands[middle:])
	if err != nil {
		return err
	}
	for _, column := range Columns(join.On) {
		f.early[column] = f.Operands[first:]
	}
	terms = append(terms, sql.Terms(sql.And, join.On)...)
	if left {
		f.Operands[middle].Left = true
		f.Operands[middle].On = terms
	} else {
		f.Terms = append(f.Terms, terms...)
	}
	return nil
}

// using writes a USING out as equalities.
func (f *From) using(names []sql.Ident, left, right []*Operand) (terms []sql.Expr, err error) {
	for _, name := range names {
		a := soleWith(left, name.Text)
		b := soleWith(right, name.Text)
		if a == nil || b == nil {
			return nil, unsupported("it is not known which tables USING (%v) compares; write ON", name)
		}
		f.shared[strings.ToLower(name.Text)] = a
		terms = append(terms, sql.Apply(sql.Eq, a.Column(name), b.Column(name)))
	}
	return terms, nil
}

// soleWith finds the one operand that must have a column, if it has a name to qualify that by.
func soleWith(operands []*Operand, name string) *Operand {
	operands = slices.DeleteFunc(slices.Clone(operands), func(o *Operand) bool { return o.Known() && !o.has(name) })
	if len(operands) != 1 || operands[0].Source.Name().Text == "" {
		return nil
	}
	return operands[0]
}

// columnsOf names the columns of a table or a subquery, or gives nil.
func columnsOf(source *sql.Source, schemas Schemas) (names []string) {
	if source.Columns != nil || source.Join != nil {
		return nil
	}
	if source.IsTable() {
		table := schemas(source.Table)
		if table == nil {
			return nil
		}
		for _, field := range table.Schema.Fields() {
			names = append(names, field.Name)
		}
		return names
	}
	if source.Query == nil || source.Query.From == nil {
		return nil
	}
	for _, item := range source.Query.Items {
		if _, star := item.Expr.(*sql.Star); !star {
			names = append(names, NameOf(item))
			continue
		}
		all := columnsOf(source.Query.From, schemas)
		if all == nil {
			return nil
		}
		names = append(names, all...)
	}
	return names
}

// NameOf is the name by which an output can be read, or nothing.
func NameOf(item sql.SelectItem) string {
	if column, ok := item.Expr.(*sql.Column); ok {
		return cmp.Or(item.Alias.Text, column.Name.Text)
	}
	return item.Alias.Text
}

// Columns lists the columns in some expressions, but not those in their subqueries.
func Columns(exprs ...sql.Expr) (columns []*sql.Column) {
	for _, e := range exprs {
		sql.Find(e, func(e sql.Expr) bool {
			if column, ok := e.(*sql.Column); ok {
				columns = append(columns, column)
			}
			return false
		})
	}
	return columns
}

// Owner gives the operand that a column belongs to, or nil if that is not known. If an operand
// with unknown columns has the name too, Pinot refuses the query as ambiguous.
func (f *From) Owner(column *sql.Column) *Operand {
	shared := f.shared[strings.ToLower(column.Name.Text)]
	if shared != nil && column.Qualifier == nil {
		return shared
	}
	var owner *Operand
	for _, operand := range f.Operands {
		owns := column.Qualifier == nil && operand.has(column.Name.Text)
		named := len(column.Qualifier) == 1 && strings.EqualFold(column.Qualifier[0].Text, operand.Source.Name().Text)
		if !owns && !named {
			continue
		}
		if owner != nil {
			return nil
		}
		owner = operand
	}
	return owner
}

// OwnerHoldsBehindStar reports whether a name that is read from a SELECT * of the operands means the column that
// Owner gives. Pinot does not refuse an ambiguous name there: the first column keeps it, and the others get a number.
func (f *From) OwnerHoldsBehindStar(name string) bool {
	if strings.TrimRight(name, "0123456789") != name {
		return false
	}
	mayBeTaken := false
	for _, operand := range f.Operands {
		if operand.has(name) && mayBeTaken {
			return false
		}
		mayBeTaken = mayBeTaken || operand.has(name) || !operand.Known()
	}
	return true
}

// Output gives the select list's expression that has e for its name, or nil.
func (f *From) Output(e sql.Expr) sql.Expr {
	column, ok := e.(*sql.Column)
	if !ok || column.Qualifier != nil {
		return nil
	}
	for _, item := range f.query.Items {
		if strings.EqualFold(NameOf(item), column.Name.Text) {
			return item.Expr
		}
	}
	return nil
}

// Aliased is Output for a name in GROUP BY, HAVING or an expression of ORDER BY. It gives nil for
// a name that means the same column either way. It fails for one that is also another column's,
// since the engine's choice then depends on the place.
func (f *From) Aliased(e sql.Expr) (sql.Expr, error) {
	output := f.Output(e)
	if output == nil {
		return nil, nil
	}
	name := e.(*sql.Column)
	owner := f.Owner(name)
	if owner == nil {
		return output, nil
	}
	column, plain := output.(*sql.Column)
	if plain && f.Owner(column) == owner && strings.EqualFold(column.Name.Text, name.Name.Text) {
		return nil, nil
	}
	return nil, unsupported("%v is both an alias and a column", name)
}

// Chain writes a FROM clause for some operands, of which one at least is not Left. The conditions of
// the inner joins are left to WHERE, from where Pinot's planner moves them back.
func Chain(operands []*Operand) *sql.Source {
	var chain *sql.Source
	for _, operand := range operands {
		switch {
		case operand.Left:
		case chain == nil:
			chain = operand.Source
		default:
			chain = &sql.Source{Join: &sql.Join{Kind: sql.CrossJoin, Left: chain, Right: operand.Source}}
		}
	}
	for _, operand := range operands {
		if operand.Left {
			on := sql.Apply(sql.And, operand.On...)
			chain = &sql.Source{Join: &sql.Join{Kind: sql.LeftJoin, Left: chain, Right: operand.Source, On: on}}
		}
	}
	return chain
}
