package sql

import (
	"slices"
	"strings"
)

// Canonical is a text that two expressions share when they differ only in
// spelling: letter case and synonyms of functions and types, the order of operands
// where it has no effect, and the place of NOT. It is empty for nil.
func Canonical(e Expr) string {
	if e == nil {
		return ""
	}
	return respell(e).String()
}

var (
	typeSynonyms = map[string]string{"BIGINT": "LONG", "INTEGER": "INT", "VARCHAR": "STRING"}
	negations    = map[Operator]Operator{Ne: Eq, NotIn: In, NotBetween: Between, NotLike: Like, IsNotNull: IsNull}
)

// Target is the type that the cast gives, by Pinot's name for it.
func (e *Cast) Target() string {
	if name, ok := typeSynonyms[e.Type]; ok {
		return name
	}
	return e.Type
}

// Positive gives the operator that op is the negation of, such as IN for NOT IN.
func (op Operator) Positive() (Operator, bool) {
	positive, ok := negations[op]
	return positive, ok
}

// respell edits only the copies that MapChildren makes.
func respell(e Expr) Expr {
	switch e := MapChildren(e, respell).(type) {
	case *Column:
		return Col(e.Name.Text)
	case *Keyword:
		return &Keyword{Text: strings.ToUpper(e.Text)}
	case *Cast:
		return &Cast{Value: e.Value, Type: e.Target()}
	case *Call:
		if op, ok := e.Operator(); ok {
			return respellOperation(op, e.Args)
		}
		e.Name = e.Func()
		if e.Name == "datetrunc" && len(e.Args) > 0 {
			if unit, ok := e.Args[0].(*Literal); ok {
				e.Args[0] = Str(strings.ToLower(unit.Text))
			}
		}
		return e
	case *Operation:
		return respellOperation(e.Op, e.Args)
	default:
		return e
	}
}

func respellOperation(op Operator, args []Expr) Expr {
	if positive, ok := op.Positive(); ok {
		return Apply(Not, respellOperation(positive, args))
	}
	if mirror, ok := op.Mirror(); ok && args[0].String() > args[1].String() {
		return Apply(mirror, args[1], args[0])
	}
	switch op {
	case And, Or, Add, Mul:
		sortByText(args)
	case In:
		sortByText(args[1:])
	}
	return Apply(op, args...)
}

func sortByText(exprs []Expr) {
	texts := make(map[Expr]string, len(exprs))
	for _, e := range exprs {
		texts[e] = e.String()
	}
	slices.SortFunc(exprs, func(a, b Expr) int { return strings.Compare(texts[a], texts[b]) })
}
