package sql

import (
	"encoding/hex"
	"strings"
	"time"
)

// starOrExpression reads what a select list may hold.
func (p *parser) starOrExpression() Expr {
	if !p.atStar() {
		return p.expression()
	}
	star := &Star{}
	if p.accept("*") {
		return star
	}
	star.Qualifier = []Ident{p.name("a table")}
	for p.accept(".") && !p.accept("*") {
		star.Qualifier = append(star.Qualifier, p.nextPart("a table"))
	}
	return star
}

func (p *parser) atStar() bool {
	ahead, t := p.lexer, p.tok
	for (t.kind == wordToken || t.kind == quotedToken) && ahead.next().key == "." {
		t = ahead.next()
	}
	return t.key == "*"
}

func (p *parser) primary() Expr {
	if literal := p.literal(); literal != nil {
		return literal
	}
	switch {
	case p.at("("):
		return p.parenthesized()
	case p.at("CASE"):
		return p.caseExpression()
	case p.tok.kind == quotedToken:
		return p.column()
	case p.tok.kind == wordToken:
		return p.wordExpression()
	}
	p.expected("a column" + p.after())
	return nil
}

// wordExpression reads what begins with a bare word.
func (p *parser) wordExpression() Expr {
	key, next := p.tok.key, p.peek()
	switch {
	case p.aliases[key] && next.key != "(":
		return &Column{Name: Quote(p.advance().text)}
	case key == "INTERVAL" && (next.kind == stringToken || next.kind == numberToken || next.key == "-"):
		p.unsupported(p.tok, "INTERVAL")
	case typePrefixes[key] && next.kind == stringToken:
		p.unsupported(p.tok, "a "+key+" literal")
	case niladic[key]:
		p.fail(p.tok, `the function %s is not supported; for a column of that name, write "%s"`, key, p.tok.text)
	case (next.key == "(" || next.key == "[") && constructs[key+" "+next.key] != "":
		p.unsupported(p.tok, p.construct())
	case next.key == "(" && !clauseWords[key]:
		return p.function()
	}
	return p.column()
}

func (p *parser) column() Expr {
	if p.tok.kind == wordToken && needsQuotes(p.tok.key) {
		p.expectedName("a column" + p.after())
	}
	column := &Column{Name: p.ident()}
	for p.accept(".") {
		column.Qualifier = append(column.Qualifier, column.Name)
		column.Name = p.nextPart("a column after the dot")
	}
	if p.at("(") {
		p.unsupported(p.previous, "a quoted or qualified function name")
	}
	return column
}

// literal reads a constant, or returns nil if none is next.
func (p *parser) literal() *Literal {
	switch {
	case p.tok.kind == numberToken:
		return &Literal{Kind: NumberLiteral, Text: p.advance().text}
	case (p.at("-") || p.at("+")) && p.peek().kind == numberToken:
		sign := strings.TrimPrefix(p.advance().key, "+")
		return &Literal{Kind: NumberLiteral, Text: sign + p.advance().text}
	case p.at("TRUE") || p.at("FALSE"):
		return &Literal{Kind: BoolLiteral, Text: strings.ToLower(p.advance().key)}
	case p.accept("NULL"):
		return &Literal{Kind: NullLiteral}
	case p.tok.kind == stringToken:
		return p.quotedLiteral(StringLiteral)
	case p.tok.kind == bytesToken:
		if _, err := hex.DecodeString(p.tok.text); err != nil {
			p.expected("pairs of hexadecimal digits")
		}
		return p.quotedLiteral(BytesLiteral)
	case p.at("TIMESTAMP") && p.peek().kind == stringToken:
		if p.advance(); !isTimestamp(p.tok.text) {
			p.expected("a timestamp such as '2026-01-31 23:59:59'")
		}
		return p.quotedLiteral(TimestampLiteral)
	}
	return nil
}

func (p *parser) quotedLiteral(kind LiteralKind) *Literal {
	literal := &Literal{Kind: kind, Text: p.advance().text}
	if p.tok.kind == stringToken {
		p.unsupported(p.tok, "a string that continues another")
	}
	return literal
}

func isTimestamp(text string) bool {
	seconds, fraction, dotted := strings.Cut(text, ".")
	t, err := time.Parse(time.DateTime, seconds)
	return err == nil && t.Year() > 0 && t.Format(time.DateTime) == seconds &&
		(!dotted || fraction != "" && span(fraction, digits) == len(fraction))
}

// openOperand consumes a parenthesis that must not open a subquery.
func (p *parser) openOperand() {
	p.expect("(")
	if p.at("SELECT") || p.at("WITH") {
		p.unsupported(p.tok, "a subquery in an expression")
	}
}

func (p *parser) parenthesized() Expr {
	at := p.tok
	p.openOperand()
	e := p.expression()
	if p.at(",") {
		p.unsupported(at, "a row value")
	}
	p.expect(")")
	return e
}

func (p *parser) caseExpression() Expr {
	p.expect("CASE")
	c := &Case{}
	if !p.at("WHEN") {
		c.Operand = p.expression()
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		condition := p.expression()
		p.expect("THEN")
		c.Whens = append(c.Whens, When{If: condition, Then: p.expression()})
	}
	if p.accept("ELSE") {
		c.Else = p.expression()
	}
	p.expect("END")
	return c
}
