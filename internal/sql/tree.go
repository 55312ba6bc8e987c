package sql

import (
	"slices"
	"strconv"
)

// Children lists the direct operands of e, in the order that they are written. A
// Subquery has none, since its names are its own.
func Children(e Expr) []Expr {
	var children []Expr
	MapChildren(e, func(child Expr) Expr {
		children = append(children, child)
		return child
	})
	return children
}

// MapChildren returns e with each direct operand replaced by f's result.
func MapChildren(e Expr, f func(Expr) Expr) Expr {
	optional := func(e Expr) Expr {
		if e == nil {
			return nil
		}
		return f(e)
	}
	switch e := e.(type) {
	case *Call:
		return &Call{Name: e.Name, Distinct: e.Distinct, Args: mapAll(e.Args, f), Filter: optional(e.Filter)}
	case *Operation:
		return Apply(e.Op, mapAll(e.Args, f)...)
	case *Case:
		mapped := &Case{Operand: optional(e.Operand)}
		for _, when := range e.Whens {
			mapped.Whens = append(mapped.Whens, When{If: f(when.If), Then: f(when.Then)})
		}
		mapped.Else = optional(e.Else)
		return mapped
	case *Cast:
		return &Cast{Value: f(e.Value), Type: e.Type, Spelling: e.Spelling, Shorthand: e.Shorthand}
	case *Extract:
		return &Extract{Field: e.Field, Value: f(e.Value)}
	case *List:
		return &List{Opener: e.Opener, Items: mapAll(e.Items, f)}
	case *Phrase:
		return &Phrase{Parts: mapAll(e.Parts, f)}
	case *Interval:
		return &Interval{Negative: e.Negative, Value: f(e.Value), Unit: e.Unit}
	case *Analytic:
		return &Analytic{
			Call: f(e.Call), Nulls: e.Nulls, WithinDistinct: mapAll(e.WithinDistinct, f), WithinGroup: mapOrder(e.WithinGroup, f),
			Filter: optional(e.Filter), Over: mapWindow(e.Over, f),
		}
	}
	return e
}

func mapWindow(w *Window, f func(Expr) Expr) *Window {
	if w == nil {
		return nil
	}
	mapped := &Window{Base: w.Base, ByName: w.ByName, PartitionBy: mapAll(w.PartitionBy, f), OrderBy: mapOrder(w.OrderBy, f)}
	if w.Frame != nil {
		mapped.Frame = &Phrase{Parts: mapAll(w.Frame.Parts, f)}
	}
	return mapped
}

func mapOrder(items []OrderItem, f func(Expr) Expr) []OrderItem {
	return mapAll(items, func(item OrderItem) OrderItem {
		item.Expr = f(item.Expr)
		return item
	})
}

func mapAll[T any](items []T, f func(T) T) []T {
	mapped := slices.Clone(items)
	for i, e := range mapped {
		mapped[i] = f(e)
	}
	return mapped
}

// Replace rebuilds e from the top. Where f returns a node, that node takes the
// place of the subtree and is not searched further.
func Replace(e Expr, f func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	replacement := f(e)
	if replacement != nil {
		return replacement
	}
	return MapChildren(e, func(child Expr) Expr { return Replace(child, f) })
}

// Find returns the first node of e, from the top, that satisfies match, or nil.
func Find(e Expr, match func(Expr) bool) Expr {
	if e == nil || match(e) {
		return e
	}
	for _, child := range Children(e) {
		found := Find(child, match)
		if found != nil {
			return found
		}
	}
	return nil
}

// Apply builds an Operation. For And and Or it skips nil arguments and flattens
// nested ones, and so may return nil or the only argument.
func Apply(op Operator, args ...Expr) Expr {
	if op != And && op != Or {
		return &Operation{Op: op, Args: args}
	}
	var terms []Expr
	for _, arg := range args {
		terms = append(terms, Terms(op, arg)...)
	}
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return &Operation{Op: op, Args: terms}
}

// Terms splits e at op, which is And or Or. A nil e has no terms.
func Terms(op Operator, e Expr) []Expr {
	if e == nil {
		return nil
	}
	if operation, ok := e.(*Operation); ok && operation.Op == op {
		return operation.Args
	}
	return []Expr{e}
}

// Fn builds a call.
func Fn(name string, args ...Expr) *Call { return &Call{Name: name, Args: args} }

// Quote builds a name that stays a name whatever it holds.
func Quote(name string) Ident { return Ident{Text: name, Quoted: true} }

// Name builds a name that is quoted only if it has to be.
func Name(text string) Ident {
	l := lexer{text: text}
	t := l.next()
	return Ident{Text: text, Quoted: t.kind != wordToken || t.text != text || needsQuotes(t.key) || l.doubt != ""}
}

// Col builds a quoted column name.
func Col(name string) *Column { return &Column{Name: Quote(name)} }

// Str builds a string literal.
func Str(text string) *Literal { return &Literal{Kind: StringLiteral, Text: text} }

// Int builds a whole-number literal.
func Int(n int64) *Literal { return &Literal{Kind: NumberLiteral, Text: strconv.FormatInt(n, 10)} }
