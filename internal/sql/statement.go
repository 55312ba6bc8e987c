package sql

import "time"

// Script is the whole text of one request.
type Script struct {
	// Options holds a trailing OPTION(...) first and then the SET statements in
	// their order, so that of two with one name the later one wins.
	Options   []Option
	Statement Statement
}

// Option is one query option. Value is the text that Pinot sees: a string of SET
// loses its quotes, but a value in OPTION(...) keeps any that it has.
type Option struct {
	Name, Value string
}

// Statement is a *Select or one of Decant's own statements.
type Statement interface {
	// String prints SQL that parses back to an equal tree.
	String() string
	statement()
}

// Select is a query over one table or one subquery.
type Select struct {
	With     []CommonTable
	Distinct bool
	Items    []SelectItem
	From     *Source // nil in SELECT 1
	Where    Expr
	GroupBy  []Expr
	Having   Expr
	OrderBy  []OrderItem
	Limit    *int // nil without LIMIT
	Offset   int
}

// CommonTable is one name AS (query) of a WITH clause.
type CommonTable struct {
	Name  Ident
	Query *Select
}

// SelectItem is one output of a Select.
type SelectItem struct {
	Expr  Expr
	Alias Ident // no Text without an alias
}

// Source is what FROM names: a Table or, when Query is set, a subquery.
type Source struct {
	Table TableName
	Query *Select
	Alias Ident
}

// TableName is name or db.name. The quoted form "db.name" stays in Name.
type TableName struct {
	Database Ident
	Name     Ident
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

// CreateView is CREATE MATERIALIZED VIEW or, with Plain set, CREATE VIEW. That has
// only names for Columns, and none of the clauses after them.
type CreateView struct {
	OrReplace   bool
	Plain       bool
	IfNotExists bool
	Name        TableName
	Columns     []ColumnDef
	Cluster     Ident
	Refresh     Refresh
	NotNull     []Ident // of ASSERT NOT NULL
	Properties  []Property
	Query       *Select // nil if the tree cannot hold it
	QueryText   string  // the query as typed, without trailing semicolons and space
}

// ColumnRole is the kind of field that a column is in a Pinot schema.
type ColumnRole string

// The roles; a ColumnDef that names none has the empty one.
const (
	Dimension ColumnRole = "DIMENSION"
	Metric    ColumnRole = "METRIC"
	DateTime  ColumnRole = "DATETIME"
)

// ColumnDef is one entry of a view's column list.
type ColumnDef struct {
	Name                Ident
	Type                string // upper case, as typed, without precision
	Precision           []int
	NotNull             bool
	Default             *Literal
	Role                ColumnRole
	Array               bool
	Format, Granularity string // of a DATETIME
}

// Refresh holds a view's REFRESH clauses. The zero value stands for none.
// Times are text, as typed between the quotes.
type Refresh struct {
	OnCommit   bool          `json:"onCommit,omitempty"`
	Manual     bool          `json:"manual,omitempty"`
	AtCreation bool          `json:"atCreation,omitempty"`
	At         []string      `json:"at,omitempty"`
	Every      time.Duration `json:"every,omitempty"`
	AlignedTo  string        `json:"alignedTo,omitempty"`
}

// Property is one 'key' = 'value'.
type Property struct {
	Key, Value string
}

// DropView is DROP [MATERIALIZED] VIEW.
type DropView struct {
	Plain    bool
	IfExists bool
	Name     TableName
	Cascade  bool
}

// ShowViews is SHOW [MATERIALIZED] VIEWS.
type ShowViews struct {
	Plain    bool
	Database Ident
}

// ShowCreateView is SHOW CREATE [MATERIALIZED] VIEW.
type ShowCreateView struct {
	Plain bool
	Name  TableName
}

// AlterView is ALTER MATERIALIZED VIEW ... SET PROPERTIES.
type AlterView struct {
	Name       TableName
	Properties []Property
}

// PauseView is ALTER MATERIALIZED VIEW ... PAUSE or, with Resume set, RESUME.
type PauseView struct {
	Name   TableName
	Resume bool
}

// RefreshView is REFRESH MATERIALIZED VIEW, with FROM '...' TO '...' or with neither.
type RefreshView struct {
	Name     TableName
	From, To string
}

// SuggestViews is SUGGEST MATERIALIZED VIEWS.
type SuggestViews struct{}

// ExplainRewrite is EXPLAIN REWRITE.
type ExplainRewrite struct {
	Query *Select
	Text  string // of a query that the tree cannot hold, which has no Query
}

// ExplainCreate is EXPLAIN CREATE MATERIALIZED VIEW.
type ExplainCreate struct {
	Create *CreateView
}

func (*Select) statement()         {}
func (*CreateView) statement()     {}
func (*DropView) statement()       {}
func (*ShowViews) statement()      {}
func (*ShowCreateView) statement() {}
func (*AlterView) statement()      {}
func (*PauseView) statement()      {}
func (*RefreshView) statement()    {}
func (*SuggestViews) statement()   {}
func (*ExplainRewrite) statement() {}
func (*ExplainCreate) statement()  {}
