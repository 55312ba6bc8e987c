package sql

import "strings"

// Expr is a node of an expression tree. Nodes are never changed once built, so
// trees may share them. Parentheses leave no node; printing restores the ones
// that precedence needs.
type Expr interface {
	// String prints SQL that parses back to an equal tree.
	String() string
	expr()
}

// Ident is a name as it was typed. Text holds no quotes and no escapes.
type Ident struct {
	Text   string
	Quoted bool
}

// Column names a column, as in k, "k", t.k or db.t.k.
type Column struct {
	Qualifier []Ident
	Name      Ident
}

// Star is * or t.*, in a select list or in COUNT(*).
type Star struct {
	Qualifier []Ident
}

// LiteralKind tells how a Literal's text is to be read.
type LiteralKind int

// The kinds of literal.
const (
	NumberLiteral    LiteralKind = iota // as typed, with its minus sign if it has one
	StringLiteral                       // without quotes, '' read as one quote
	BoolLiteral                         // "true" or "false"
	NullLiteral                         // no text
	TimestampLiteral                    // TIMESTAMP 'text'
	BytesLiteral                        // X'text'
	DateLiteral                         // DATE 'text'
	VerbatimLiteral                     // not basic: the SQL of any other constant, such as TIME 'text'
)

// Literal is a constant.
type Literal struct {
	Kind LiteralKind
	Text string
}

// Call is a scalar or aggregate function call.
type Call struct {
	Name     string // as typed, with any quotes and qualifier
	Args     []Expr
	Distinct bool
	Filter   Expr // nil without FILTER (WHERE ...)
}

// Func is the name that Pinot looks up: lower case, without underscores.
func (c *Call) Func() string {
	name := strings.Trim(c.Name[strings.LastIndexByte(c.Name, '.')+1:], `"`)
	return strings.ToLower(strings.ReplaceAll(name, "_", ""))
}

// Operator is an operation written with symbols or keywords. Its value is its
// SQL spelling.
type Operator string

// The operators, with the arguments that an Operation holds for each.
const (
	And Operator = "AND" // two or more, none of them an AND
	Or  Operator = "OR"  // two or more, none of them an OR
	Not Operator = "NOT" // one

	Eq Operator = "="
	Ne Operator = "<>" // also typed as !=
	Lt Operator = "<"
	Le Operator = "<="
	Gt Operator = ">"
	Ge Operator = ">="

	In              Operator = "IN" // the operand, then the list
	NotIn           Operator = "NOT IN"
	Between         Operator = "BETWEEN" // the operand, low, high
	NotBetween      Operator = "NOT BETWEEN"
	Like            Operator = "LIKE" // the operand, the pattern, and the ESCAPE text if given
	NotLike         Operator = "NOT LIKE"
	IsNull          Operator = "IS NULL" // one
	IsNotNull       Operator = "IS NOT NULL"
	DistinctFrom    Operator = "IS DISTINCT FROM"
	NotDistinctFrom Operator = "IS NOT DISTINCT FROM"

	Add    Operator = "+"
	Sub    Operator = "-"
	Mul    Operator = "*"
	Div    Operator = "/"
	Mod    Operator = "%"
	Concat Operator = "||"
	Negate Operator = "NEGATE" // one; -5 is a Literal, not a negation
	Index  Operator = "[]"     // the container, the subscript
)

// The operators that are not basic. Those that begin with IS take one argument. A
// comparison with ALL, SOME or ANY has a List on its right.
const (
	IsTrue       Operator = "IS TRUE"
	IsNotTrue    Operator = "IS NOT TRUE"
	IsFalse      Operator = "IS FALSE"
	IsNotFalse   Operator = "IS NOT FALSE"
	IsUnknown    Operator = "IS UNKNOWN"
	IsNotUnknown Operator = "IS NOT UNKNOWN"

	BetweenSymmetric    Operator = "BETWEEN SYMMETRIC"
	NotBetweenSymmetric Operator = "NOT BETWEEN SYMMETRIC"
	ILike               Operator = "ILIKE"
	NotILike            Operator = "NOT ILIKE"
	RLike               Operator = "RLIKE"
	NotRLike            Operator = "NOT RLIKE"
	SimilarTo           Operator = "SIMILAR TO"
	NotSimilarTo        Operator = "NOT SIMILAR TO"
	AtTimeZone          Operator = "AT TIME ZONE"

	UnaryPlus Operator = "PLUS" // one
	Member    Operator = "."    // the value, and a Keyword with the name of its field
)

// Operation applies an Operator: to two arguments, unless its comment says otherwise.
type Operation struct {
	Op   Operator
	Args []Expr
}

// Case is a CASE expression.
type Case struct {
	Operand Expr // nil in CASE WHEN ...
	Whens   []When
	Else    Expr // nil without ELSE
}

// When is one branch of a Case.
type When struct {
	If, Then Expr
}

// Cast is CAST(Value AS Type).
type Cast struct {
	Value Expr
	Type  string // upper case, with any precision: "BIGINT", "DECIMAL(10, 2)"; as typed if it is not basic
	// Spelling is Type in the letter case typed, where that differs. Pinot puts it
	// in the names of columns.
	Spelling string
	// Shorthand marks PostgreSQL's value::type, whose Type is PostgreSQL's too.
	Shorthand bool
}

// Extract is EXTRACT(Field FROM Value).
type Extract struct {
	Field string // upper case
	Value Expr
}

func (*Column) expr()    {}
func (*Star) expr()      {}
func (*Literal) expr()   {}
func (*Call) expr()      {}
func (*Operation) expr() {}
func (*Case) expr()      {}
func (*Cast) expr()      {}
func (*Extract) expr()   {}
