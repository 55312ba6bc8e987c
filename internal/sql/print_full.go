package sql

import "strings"

// This file prints the expressions that are not basic.

// expressions prints a list in parentheses.
func (p *printer) expressions(list []Expr) {
	p.write("(")
	separated(p, ", ", list, p.expr)
	p.write(")")
}

// operands is expressions, except that a lone subquery needs no second pair of parentheses.
func (p *printer) operands(list []Expr) {
	if len(list) == 1 {
		if sub, ok := list[0].(*Subquery); ok {
			p.subquery(sub.Query)
			return
		}
	}
	p.expressions(list)
}

func (p *printer) list(l *List) {
	if keywords, round := strings.CutSuffix(l.Opener, "("); round {
		p.write(keywords)
		p.operands(l.Items)
		return
	}
	p.write(l.Opener)
	separated(p, ", ", l.Items, p.expr)
	p.write(when(l.Opener != "", "]"))
}

// member encloses a value that the dot would otherwise continue.
func (p *printer) member(o *Operation) {
	inner, compound := o.Args[0].(*Operation)
	_, call := o.Args[0].(*Call)
	closed := call || compound && inner.Op.level() == primaryLevel
	p.enclosed(o.Args[0], !closed)
	p.clause(".", o.Args[1])
}

func (p *printer) interval(i *Interval) {
	literal, constant := i.Value.(*Literal)
	simple := constant && (literal.Kind == StringLiteral || literal.Kind == NumberLiteral && literal.Text[0] != '-')
	p.write("INTERVAL ", when(i.Negative, "-"))
	p.enclosed(i.Value, !simple)
	p.write(when(i.Unit != "", " "+i.Unit))
}

func (p *printer) analytic(a *Analytic) {
	p.expr(a.Call)
	p.write(when(a.Nulls != "", " "+a.Nulls))
	if a.WithinDistinct != nil {
		p.write(" WITHIN DISTINCT ")
		p.operands(a.WithinDistinct)
	}
	if a.WithinGroup != nil {
		p.orderBy(" WITHIN GROUP (ORDER BY ", a.WithinGroup)
		p.write(")")
	}
	if a.Filter != nil {
		p.clause(" FILTER (WHERE ", a.Filter)
		p.write(")")
	}
	if a.Over != nil {
		p.write(" OVER ")
		p.window(a.Over)
	}
}

func (p *printer) namedWindow(w NamedWindow) {
	p.ident(w.Name)
	p.write(" AS ")
	p.window(w.Window)
}

func (p *printer) window(w *Window) {
	if w.ByName {
		p.ident(w.Base)
		return
	}
	p.write("(")
	opened := p.Len()
	space := func() string { return when(p.Len() > opened, " ") }
	p.ident(w.Base)
	if w.PartitionBy != nil {
		p.write(space(), "PARTITION BY ")
		separated(p, ", ", w.PartitionBy, p.expr)
	}
	p.orderBy(space()+"ORDER BY ", w.OrderBy)
	if w.Frame != nil {
		p.clause(space(), w.Frame)
	}
	p.write(")")
}
