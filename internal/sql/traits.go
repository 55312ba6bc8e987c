package sql

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Traits is what some queries read and do, at any depth.
type Traits struct {
	// Tables are the places that name a table or a view, in the order of the text.
	Tables []*Source
	// Recased are the names that WITH defines only in another case. Where case counts,
	// they are tables too.
	Recased []TableName
	// Lookups are the tables that lookUp() reads.
	Lookups []TableName
	// Hidden is set if a function may read tables that are in none of these lists.
	Hidden error
	// Operations are the functions that are called, as Call.Func spells them, and the
	// operators and keywords that are applied, in lower case.
	Operations []string
	// Unsteady names something that gives another result each time.
	Unsteady string

	Groups, Windows, Limits, OuterJoins, Gapfills bool
}

// ReadsByFunction reports whether a function reads tables that no FROM names.
func (t *Traits) ReadsByFunction() bool { return len(t.Lookups) > 0 || t.Hidden != nil }

// TraitsOf looks through queries.
func TraitsOf(queries ...*Select) *Traits {
	t := &Traits{}
	for _, query := range queries {
		Walk(query, Visitor{
			Query: func(s *Select) { t.noteQuery(s, s == query) },
			Join:  t.noteJoin, Expr: t.noteExpr, Table: t.noteTable,
		})
	}
	return t
}

func (t *Traits) noteQuery(s *Select, outermost bool) {
	t.Groups = t.Groups || s.GroupBy != nil
	t.Limits = t.Limits || s.Limited()
	if !outermost && s.Limited() && s.OrderBy == nil {
		t.Unsteady = cmp.Or(t.Unsteady, "a subquery's LIMIT with no ORDER BY")
	}
}

func (t *Traits) noteJoin(j *Join) {
	t.OuterJoins = t.OuterJoins || j.Kind.padsLeft() || j.Kind.padsRight()
}

func (t *Traits) noteTable(source *Source, scope Scope) *Source {
	if !scope.Hides(source.Table) {
		t.Tables = append(t.Tables, source)
	} else if scope.Recased(source.Table) {
		t.Recased = append(t.Recased, source.Table)
	}
	return nil
}

func (t *Traits) noteExpr(e Expr) {
	switch e := e.(type) {
	case *Call:
		t.noteCall(e)
	case *Analytic:
		t.Windows = t.Windows || e.Over != nil
	case *Operation:
		t.noteOperation(string(e.Op))
	case *Keyword:
		t.noteOperation(e.Text)
		key := strings.ToUpper(e.Text)
		if readsClock(key) {
			t.Unsteady = cmp.Or(t.Unsteady, key)
		}
	}
}

// unsteady lists the functions whose result differs from one run to the next, as Call.Func spells them.
var unsteady = wordSet(`now mznow ago agomv rand random randinteger uuid uuidv4 uuidv7 sleep
	cid reqid starttime endtime brokerid queryengine stageid workerid`)

func (t *Traits) noteOperation(name string) {
	t.Operations = append(t.Operations, strings.ToLower(name))
}

// noteQuotedFilters looks into the filters that a theta sketch takes as strings.
func (t *Traits) noteQuotedFilters(args []Expr) {
	for _, arg := range args {
		literal, ok := arg.(*Literal)
		if !ok || literal.Kind != StringLiteral {
			continue
		}
		if filter, err := ParseDefinition("SELECT " + literal.Text); err == nil {
			t.Operations = append(t.Operations, TraitsOf(filter.Query).Operations...)
		}
	}
}

func (t *Traits) noteCall(call *Call) {
	name := call.Func()
	t.noteOperation(name)
	switch {
	case strings.HasSuffix(name, "thetasketch"):
		t.noteQuotedFilters(call.Args)
	case unsteady[name] || readsClock(strings.ToUpper(call.Name)):
		t.Unsteady = cmp.Or(t.Unsteady, call.Name+"()")
	case name == "gapfill":
		t.Gapfills = true
	case name == "groovy" || strings.HasSuffix(name, "subquery"):
		t.Hidden = cmp.Or(t.Hidden, fmt.Errorf("%s may read tables that Decant cannot see; write a join or a subquery", call.Name))
	case name == "lookup":
		t.noteLookup(call.Args)
	}
}

func (t *Traits) noteLookup(args []Expr) {
	if len(args) > 1 {
		if table, ok := args[0].(*Literal); ok && table.Kind == StringLiteral {
			t.Lookups = append(t.Lookups, TableName{Name: Quote(table.Text)})
			return
		}
	}
	t.Hidden = cmp.Or(t.Hidden, errors.New("the first argument of lookUp must be a table's name in single quotes"))
}
