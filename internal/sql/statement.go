package sql

import "time"

// Script is the whole text of one request.
type Script struct {
	// Options holds a trailing OPTION(...) first and then the SET statements in
	// their order, so that of two with one name the later one wins.
	Options   []Option
	Statement Statement
	Kind      Kind
	// NotBasic is an *Error that names the first thing in the text which keeps its
	// query from being basic. It is nil for a basic query, and for Decant's own
	// statements other than EXPLAIN REWRITE.
	NotBasic error
	// Doubtful says that the text has a spelling which Pinot may refuse, or read in another way.
	// Its query must then not be printed again.
	Doubtful bool
	// Postgres says that the query has a spelling which only PostgreSQL has.
	Postgres bool
}

// Query gives the query that the statement is, or that it asks Pinot to explain. It is
// nil for Decant's own statements.
func (s *Script) Query() *Select {
	switch statement := s.Statement.(type) {
	case *Select:
		return statement
	case *Explain:
		return statement.Query
	}
	return nil
}

// Option is one query option. Value is the text that Pinot sees: a string of SET
// loses its quotes, but a value in OPTION(...) keeps any that it has.
type Option struct {
	Name, Value string
}

// Statement is a *Select, an *Explain or one of Decant's own statements.
type Statement interface {
	// String prints SQL that parses back to an equal tree.
	String() string
	statement()
}

// Explain is Pinot's own EXPLAIN, which is not basic.
type Explain struct {
	Keywords string // from EXPLAIN to FOR
	Query    *Select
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
	Query       *Select
	NotBasic    bool   // says that the Query is not basic
	Postgres    bool   // says that it has a spelling which only PostgreSQL has
	QueryText   string // the query as typed, without trailing semicolons and space

	DiscardHistory bool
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

	DiscardHistory bool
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

	DiscardHistory bool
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

	DiscardHistory bool
}

// SuggestViews is SUGGEST MATERIALIZED VIEWS.
type SuggestViews struct{}

// ExplainRewrite is EXPLAIN [ANALYZE] REWRITE. The Script says whether its Query is basic.
type ExplainRewrite struct {
	Analyze bool
	Query   *Select
}

// ExplainCreate is EXPLAIN CREATE MATERIALIZED VIEW.
type ExplainCreate struct {
	Create *CreateView
}

func (*Select) statement()         {}
func (*Explain) statement()        {}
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
