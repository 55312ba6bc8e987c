package sql

import "slices"

// The rules in this file go from the loosest level to the tightest. An operand is
// always of a tighter level than its operator. Calcite also takes some that are
// not, such as a = NOT b and a IS NULL = b, by rules that are easy to get wrong;
// those are refused.

func (p *parser) expression() Expr {
	start, consumed := p.tok, p.consumed
	outermost := !p.inExpression
	p.inExpression = true
	p.enter()
	e := p.junction(Or)
	p.leave()
	p.inExpression = !outermost

	// A chain such as a + b + c is flat in the text but deep in the tree. No tree
	// is higher than it has tokens, so most need not be measured.
	room := maxDepth - p.depth
	if outermost && p.err == nil && p.consumed-consumed > room && higherThan(e, room) {
		p.tooDeep(start)
	}
	return e
}

func higherThan(e Expr, height int) bool {
	return height == 0 || slices.ContainsFunc(Children(e), func(child Expr) bool { return higherThan(child, height-1) })
}

// junction reads a chain of ORs or of ANDs.
func (p *parser) junction(op Operator) Expr {
	term := func() Expr {
		if op == Or {
			return p.junction(And)
		}
		return p.negation()
	}
	first := term()
	if !p.at(string(op)) {
		return first
	}
	terms := []Expr{first}
	for p.accept(string(op)) {
		terms = append(terms, term())
	}
	return Apply(op, terms...)
}

func (p *parser) negation() Expr {
	count := 0
	for p.accept("NOT") {
		count++
	}
	return repeat(Not, count, p.nullTest())
}

func repeat(op Operator, count int, e Expr) Expr {
	for range count {
		e = Apply(op, e)
	}
	return e
}

func (p *parser) nullTest() Expr {
	e := p.comparison()
	for p.at("IS") {
		at, op := p.advance(), IsNull
		if p.accept("NOT") {
			op = IsNotNull
		}
		if p.at("TRUE") || p.at("FALSE") || p.at("UNKNOWN") {
			p.unsupported(at, "IS [NOT] "+p.tok.key)
		}
		p.expect("NULL")
		e = Apply(op, e)
	}
	return e
}

func (p *parser) comparison() Expr {
	e := p.membership()
	for op := p.comparator(); op != ""; op = p.comparator() {
		e = Apply(op, e, p.membership())
	}
	return e
}

// comparator consumes a comparison operator, if one is next.
func (p *parser) comparator() Operator {
	switch p.tok.key {
	case "=", "<>", "<", "<=", ">", ">=":
		return Operator(p.advance().key)
	case "!=":
		p.advance()
		return Ne
	case "IS":
		return p.distinctFrom()
	}
	return ""
}

func (p *parser) distinctFrom() Operator {
	ahead, op := p.lexer, DistinctFrom
	t := ahead.next()
	if t.key == "NOT" {
		t, op = ahead.next(), NotDistinctFrom
	}
	if t.key != "DISTINCT" {
		return ""
	}
	p.expect("IS")
	p.accept("NOT")
	p.expect("DISTINCT", "FROM")
	return op
}

func (p *parser) membership() Expr {
	e := p.sum()
	var prefix Operator
	if p.at("NOT") && p.construct() == "" {
		p.advance()
		prefix = "NOT "
	}
	switch {
	case p.accept("IN"):
		p.openOperand()
		list := commaList(p, p.expression)
		p.expect(")")
		return Apply(prefix+In, slices.Insert(list, 0, e)...)
	case p.accept("BETWEEN"):
		low := p.sum()
		p.expect("AND")
		return Apply(prefix+Between, e, low, p.sum())
	case p.accept("LIKE"):
		pattern := p.sum()
		if p.accept("ESCAPE") {
			return Apply(prefix+Like, e, pattern, p.primary())
		}
		return Apply(prefix+Like, e, pattern)
	case prefix != "":
		p.expected("IN, BETWEEN or LIKE after NOT")
	}
	return e
}

func (p *parser) sum() Expr {
	e := p.product()
	for p.at("+") || p.at("-") {
		op := Operator(p.advance().key)
		e = Apply(op, e, p.product())
	}
	return e
}

func (p *parser) product() Expr {
	e := p.signed()
	for p.at("*") || p.at("/") || p.at("%") || p.at("||") {
		op := Operator(p.advance().key)
		e = Apply(op, e, p.signed())
	}
	return e
}

// signed leaves the sign of a number to the literal.
func (p *parser) signed() Expr {
	count := 0
	for p.at("-") && p.peek().kind != numberToken {
		p.advance()
		count++
	}
	return repeat(Negate, count, p.subscripted())
}

func (p *parser) subscripted() Expr {
	e := p.primary()
	// In -5[0] the subscript would bind before the sign.
	if p.previous.kind == numberToken {
		return e
	}
	for p.accept("[") {
		e = Apply(Index, e, p.expression())
		p.expect("]")
	}
	if p.at(".") {
		p.unsupported(p.tok, "a field of an expression")
	}
	return e
}
