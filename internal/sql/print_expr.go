package sql

import (
	"cmp"
	"strings"
)

// printer writes a whole tree into one buffer.
type printer struct {
	strings.Builder
}

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
}

func (p *printer) quoted(quote, text string) {
	p.write(quote, strings.ReplaceAll(text, quote, quote+quote), quote)
}

// separated prints each item, with separator between them.
func separated[T any](p *printer, separator string, items []T, item func(T)) {
	for i := range items {
		if i > 0 {
			p.write(separator)
		}
		item(items[i])
	}
}

// render runs one of the printer's methods on a node.
func render[T any](method func(*printer, T), node T) string {
	var p printer
	method(&p, node)
	return p.String()
}

func exprString(e Expr) string { return render((*printer).expr, e) }

func (e *Column) String() string    { return exprString(e) }
func (e *Star) String() string      { return exprString(e) }
func (e *Literal) String() string   { return exprString(e) }
func (e *Call) String() string      { return exprString(e) }
func (e *Operation) String() string { return exprString(e) }
func (e *Case) String() string      { return exprString(e) }
func (e *Cast) String() string      { return exprString(e) }
func (e *Extract) String() string   { return exprString(e) }
func (e *Subquery) String() string  { return exprString(e) }
func (e *List) String() string      { return exprString(e) }
func (e *Keyword) String() string   { return exprString(e) }
func (e *Phrase) String() string    { return exprString(e) }
func (e *Interval) String() string  { return exprString(e) }
func (e *Analytic) String() string  { return exprString(e) }
func (i Ident) String() string      { return render((*printer).ident, i) }

func (p *printer) ident(i Ident) {
	if i.Quoted {
		p.quoted(`"`, i.Text)
	} else {
		p.write(i.Text)
	}
}

func (p *printer) qualifier(names []Ident) {
	for _, name := range names {
		p.ident(name)
		p.write(".")
	}
}

func (p *printer) expr(e Expr) {
	switch e := e.(type) {
	case *Column:
		p.qualifier(e.Qualifier)
		p.ident(e.Name)
	case *Star:
		p.qualifier(e.Qualifier)
		p.write("*")
	case *Literal:
		p.literal(e)
	case *Call:
		p.call(e)
	case *Operation:
		p.operation(e)
	case *Case:
		p.caseExpression(e)
	case *Cast:
		p.cast(e)
	case *Extract:
		p.write("EXTRACT(", e.Field)
		p.clause(" FROM ", e.Value)
		p.write(")")
	case *Subquery:
		p.subquery(e.Query)
	case *List:
		p.list(e)
	case *Keyword:
		p.write(e.Text)
	case *Phrase:
		separated(p, " ", e.Parts, func(part Expr) { p.operand(part, sumLevel) })
	case *Interval:
		p.interval(e)
	case *Analytic:
		p.analytic(e)
	}
}

// clause prints e after its introduction, or nothing if e is nil.
func (p *printer) clause(introduction string, e Expr) {
	if e != nil {
		p.write(introduction)
		p.expr(e)
	}
}

func (p *printer) literal(l *Literal) {
	switch l.Kind {
	case NumberLiteral, VerbatimLiteral:
		p.write(l.Text)
	case BoolLiteral:
		p.write(strings.ToUpper(l.Text))
	case NullLiteral:
		p.write("NULL")
	case TimestampLiteral:
		p.write("TIMESTAMP ")
		p.quoted("'", l.Text)
	case DateLiteral:
		p.write("DATE ")
		p.quoted("'", l.Text)
	case BytesLiteral:
		p.write("X")
		p.quoted("'", l.Text)
	case StringLiteral:
		p.quoted("'", l.Text)
	}
}

func (p *printer) cast(c *Cast) {
	if c.Shorthand {
		p.operand(c.Value, primaryLevel)
		p.write("::", c.Type)
		return
	}
	p.clause("CAST(", c.Value)
	p.write(" AS ", cmp.Or(c.Spelling, c.Type), ")")
}

func (p *printer) call(c *Call) {
	p.write(c.Name, "(")
	if c.Distinct {
		p.write("DISTINCT ")
	}
	separated(p, ", ", c.Args, p.expr)
	if c.Filter != nil {
		p.clause(") FILTER (WHERE ", c.Filter)
	}
	p.write(")")
}

func (p *printer) caseExpression(c *Case) {
	p.write("CASE")
	p.clause(" ", c.Operand)
	for _, when := range c.Whens {
		p.clause(" WHEN ", when.If)
		p.clause(" THEN ", when.Then)
	}
	p.clause(" ELSE ", c.Else)
	p.write(" END")
}

func (p *printer) operation(o *Operation) {
	own := o.Op.level()
	switch own {
	case orLevel, andLevel:
		separated(p, " "+string(o.Op)+" ", o.Args, func(term Expr) { p.operand(term, own) })
	case notLevel:
		p.write("NOT ")
		p.operand(o.Args[0], own)
	case sumLevel, productLevel:
		p.operand(o.Args[0], own)
		p.write(" ", string(o.Op), " ")
		p.operand(o.Args[1], own+1)
	case signLevel:
		p.write(when(o.Op == Negate, "-"), when(o.Op == UnaryPlus, "+"))
		p.tightOperand(o.Args[0])
	case primaryLevel:
		if o.Op == Member {
			p.member(o)
			return
		}
		p.tightOperand(o.Args[0])
		p.clause("[", o.Args[1])
		p.write("]")
	default:
		p.predicate(o)
	}
}

// predicate puts parentheses around any predicate among its operands, since few
// readers know how Calcite ranks them.
func (p *printer) predicate(o *Operation) {
	p.operand(o.Args[0], sumLevel)
	p.write(" ", string(o.Op))
	rest := o.Args[1:]
	if o.Op == In || o.Op == NotIn {
		p.write(" ")
		p.operands(rest)
		return
	}
	if len(rest) > 0 {
		p.write(" ")
		p.operand(rest[0], sumLevel)
	}
	switch {
	case strings.Contains(string(o.Op), string(Between)):
		p.write(" AND ")
		p.operand(rest[1], sumLevel)
	case len(rest) > 1:
		_, compound := rest[1].(*Operation)
		p.write(" ESCAPE ")
		p.enclosed(rest[1], compound)
	}
}

// operand prints e in parentheses if it binds more loosely than least.
func (p *printer) operand(e Expr, least level) {
	o, ok := e.(*Operation)
	p.enclosed(e, ok && o.Op.level() < least)
}

// tightOperand encloses numbers too: a sign would merge with one, and two minus
// signs in a row would open a comment.
func (p *printer) tightOperand(e Expr) {
	if l, ok := e.(*Literal); ok {
		p.enclosed(e, l.Kind == NumberLiteral)
	} else {
		p.operand(e, primaryLevel)
	}
}

func (p *printer) enclosed(e Expr, parentheses bool) {
	if !parentheses {
		p.expr(e)
		return
	}
	p.clause("(", e)
	p.write(")")
}
