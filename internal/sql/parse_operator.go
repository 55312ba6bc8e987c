package sql

import "slices"

// The rules in this file go from the loosest level to the tightest. An operand is
// always of a tighter level than its operator. Calcite also takes some that are
// not, by rules that are easy to get wrong. Of those, a = NOT b and a IS NULL = b
// are read but are not basic, and the others are refused.

func (p *parser) expression() Expr {
	start := p.tok
	consumed := p.consumed
	outermost := !p.inExpression
	p.inExpression = true
	p.enter()
	e := p.junction(Or)
	p.leave()
	p.inExpression = !outermost

	// A chain such as a + b + c is flat in the text but deep in the tree. No tree
	// is higher than it has tokens, so most need not be measured.
	room := maxDepth - p.depth
	if outermost && p.err == nil && p.notBasic == nil && p.consumed-consumed > room && higherThan(e, room) {
		p.doubt(start, tooDeep, maxDepth)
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
	e := p.comparisons(p.membership())
	for p.at("IS") {
		at := p.advance()
		op := Operator("IS " + when(p.accept("NOT"), "NOT ") + p.tok.key)
		if p.at("TRUE") || p.at("FALSE") || p.at("UNKNOWN") {
			p.advanced(at, "IS [NOT] "+p.advance().key)
		} else {
			p.expect("NULL")
		}
		tested := Apply(op, e)
		next := p.tok
		e = p.comparisons(tested)
		if e != tested {
			p.doubt(next, "put %s and its operand in parentheses before comparing them", op)
		}
	}
	return e
}

// comparisons reads the comparisons that follow an operand.
func (p *parser) comparisons(e Expr) Expr {
	for op := p.comparator(); op != ""; op = p.comparator() {
		if !p.at("NOT") {
			e = Apply(op, e, p.membership())
			continue
		}
		p.doubt(p.tok, "put NOT and its operand in parentheses before comparing them")
		p.enter()
		e = Apply(op, e, p.negation())
		p.leave()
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
	ahead := p.lexer
	op := DistinctFrom
	t := ahead.next()
	if t.key == "NOT" {
		t = ahead.next()
		op = NotDistinctFrom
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
	at := p.tok
	if p.acceptPair("AT", "TIME") {
		p.advanced(at, string(AtTimeZone))
		p.expect("ZONE")
		return Apply(AtTimeZone, e, p.sum())
	}
	prefix := Operator(when(p.accept("NOT"), "NOT "))
	switch {
	case p.accept("IN"):
		return Apply(prefix+In, slices.Insert(p.operands(), 0, e)...)
	case p.accept("BETWEEN"):
		return p.between(prefix, e)
	case p.accept("LIKE"):
		return p.pattern(prefix+Like, e)
	case p.at("ILIKE") || p.at("RLIKE"):
		p.advanced(at, p.tok.key)
		return p.pattern(prefix+Operator(p.advance().key), e)
	case p.acceptPair("SIMILAR", "TO"):
		p.advanced(at, string(SimilarTo))
		return p.pattern(prefix+SimilarTo, e)
	case prefix != "":
		p.expected("IN, BETWEEN or LIKE after NOT")
	}
	return e
}

func (p *parser) between(prefix Operator, e Expr) Expr {
	op := prefix + Between
	if !p.acceptAdvanced("ASYMMETRIC", "BETWEEN ASYMMETRIC") && p.acceptAdvanced("SYMMETRIC", "BETWEEN SYMMETRIC") {
		op = prefix + BetweenSymmetric
	}
	low := p.sum()
	p.expect("AND")
	return Apply(op, e, low, p.sum())
}

func (p *parser) pattern(op Operator, e Expr) Expr {
	pattern := p.sum()
	if p.accept("ESCAPE") {
		return Apply(op, e, pattern, p.primary())
	}
	return Apply(op, e, pattern)
}

// valueBeforeIn reads an expression where IN ends it, as in POSITION(a IN b).
func (p *parser) valueBeforeIn() Expr {
	p.enter()
	defer p.leave()
	return p.sum()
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
	var signs []Operator
	for (p.at("-") || p.at("+")) && p.peek().kind != numberToken {
		if p.acceptAdvanced("+", "a plus sign before a value") {
			signs = append(signs, UnaryPlus)
		} else {
			p.advance()
			signs = append(signs, Negate)
		}
	}
	e := p.shorthandCasts(p.subscripted())
	for _, sign := range slices.Backward(signs) {
		e = Apply(sign, e)
	}
	return e
}

func (p *parser) subscripted() Expr {
	e := p.primary()
	// In -5[0] the subscript would bind before the sign.
	if p.previous.kind == numberToken {
		return e
	}
	for {
		switch {
		case p.accept("["):
			e = Apply(Index, e, p.expression())
			p.expect("]")
		case p.acceptAdvanced(".", "a field of an expression"):
			e = Apply(Member, e, &Keyword{Text: p.nextPart("a field after the dot").String()})
		default:
			return e
		}
	}
}
