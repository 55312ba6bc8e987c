package sql

// Select is a query. Its rows come from its select list or else from one of Set, Values
// and Nested. With, OrderBy, Limit and Offset apply to all four kinds.
type Select struct {
	With     []CommonTable
	Distinct bool
	Items    []SelectItem
	From     *Source // nil in SELECT 1
	Where    Expr
	GroupBy  []Expr
	Having   Expr
	OrderBy  []OrderItem
	Limit    *int // nil without LIMIT or FETCH
	Offset   int

	// The other fields are not basic.

	Recursive      bool // WITH RECURSIVE
	Hints          []Hint
	DistinctGroups bool // GROUP BY DISTINCT
	Windows        []NamedWindow
	Qualify        Expr
	Set            *SetOperation
	Values         [][]Expr
	Nested         *Select // in parentheses, because it has a WITH, an order or a limit of its own
}

// Limited reports whether the query has a LIMIT, a FETCH or an OFFSET.
func (s *Select) Limited() bool { return s.Limit != nil || s.Offset != 0 }

// bare reports whether the query has none of the clauses that stand around its rows.
func (s *Select) bare() bool { return s.With == nil && s.OrderBy == nil && !s.Limited() }

// SetOperation combines two or more queries, from left to right.
type SetOperation struct {
	Op       SetOperator
	All      bool
	Operands []*Select
}

// SetOperator is how a SetOperation combines rows. Its value is its SQL spelling.
type SetOperator string

// The set operators.
const (
	Union     SetOperator = "UNION"
	Intersect SetOperator = "INTERSECT"
	Except    SetOperator = "EXCEPT" // also typed as MINUS
)

// CommonTable is one name AS (query) of a WITH clause.
type CommonTable struct {
	Name    Ident
	Columns []Ident // not basic
	Query   *Select
}

// SelectItem is one output of a Select.
type SelectItem struct {
	Expr  Expr
	Alias Ident // no Text without an alias
}

// Hint is advice to Pinot's planner, as in /*+ name(key = 'value') */.
type Hint struct {
	Name    Ident
	Options []Expr // names, constants, or comparisons of those
}

// NamedWindow is one name AS (window) of a WINDOW clause.
type NamedWindow struct {
	Name   Ident
	Window *Window
}

// Source is what FROM names: one of Table, Query, Join, Unnest and Pivot.
type Source struct {
	Table TableName
	Query *Select
	Alias Ident

	// The other fields are not basic.

	Join    *Join
	Unnest  *Unnest
	Pivot   *Pivot
	Lateral bool
	Hints   []Hint  // on a table
	Columns []Ident // new names for the columns, after the alias
}

// IsTable reports whether the source is a name: of a table, a view or a common table.
func (s *Source) IsTable() bool { return s.Table.Name.Text != "" }

// Name is what qualifies the source's columns. It has no Text if nothing does.
func (s *Source) Name() Ident {
	if s.Alias.Text != "" {
		return s.Alias
	}
	return s.Table.Name
}

// Filtered is the subquery that stands for a table with only the rows which pass a filter.
func (s *Source) Filtered(filter Expr) *Source {
	table := &Source{Table: s.Table, Hints: s.Hints}
	rows := &Select{Items: []SelectItem{{Expr: &Star{}}}, From: table, Where: filter}
	return &Source{Query: rows, Alias: s.Name(), Columns: s.Columns}
}

// TableName is name or db.name. The quoted form "db.name" stays in Name.
type TableName struct {
	Database Ident
	Name     Ident
}

// Join joins two sources. A comma binds like any other join, so a chain leans to the left.
type Join struct {
	Kind        JoinKind
	Natural     bool
	Left, Right *Source
	Match       Expr // the MATCH_CONDITION of an ASOF join
	On          Expr
	Using       []Ident
}

// JoinKind is the kind of a Join. Its value is its SQL spelling.
type JoinKind string

// The kinds of join.
const (
	CommaJoin    JoinKind = ","
	InnerJoin    JoinKind = "JOIN"
	CrossJoin    JoinKind = "CROSS JOIN"
	LeftJoin     JoinKind = "LEFT JOIN"
	RightJoin    JoinKind = "RIGHT JOIN"
	FullJoin     JoinKind = "FULL JOIN"
	AsofJoin     JoinKind = "ASOF JOIN"
	LeftAsofJoin JoinKind = "LEFT ASOF JOIN"
	CrossApply   JoinKind = "CROSS APPLY"
	OuterApply   JoinKind = "OUTER APPLY"
)

// Unnest is UNNEST(arrays), which gives a row for each element.
type Unnest struct {
	Arrays     []Expr
	Ordinality bool
}

// Pivot is Input PIVOT (Measures FOR Axis IN (Cases)), or the same with UNPIVOT.
type Pivot struct {
	Input    *Source
	Keywords string // PIVOT, or UNPIVOT with what it says of nulls
	Measures []SelectItem
	Axis     Expr
	Cases    []PivotCase
}

// PivotCase is one Value AS Label of a Pivot.
type PivotCase struct {
	Value Expr
	Label Expr // nil without one
}

// NullOrder is what an ORDER BY item says about nulls.
type NullOrder int

// The places of nulls.
const (
	NullsDefault NullOrder = iota
	NullsFirst
	NullsLast
)

// OrderItem is one term of ORDER BY.
type OrderItem struct {
	Expr  Expr
	Desc  bool
	Nulls NullOrder
}
