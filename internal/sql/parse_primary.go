package sql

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
	ahead := p.lexer
	t := p.tok
	for (t.kind == wordToken || t.kind == quotedToken) && ahead.next().key == "." {
		t = ahead.next()
	}
	return t.key == "*"
}

func (p *parser) primary() Expr {
	literal := p.literal()
	if literal != nil {
		return literal
	}
	switch {
	case p.at("("):
		return p.parenthesized()
	case p.at("CASE"):
		return p.caseExpression()
	case p.tok.kind == quotedToken:
		return p.columnOrCall()
	case p.tok.kind == wordToken:
		return p.wordExpression()
	}
	p.expected("a column" + p.after())
	return nil
}

// wordExpression reads what begins with a bare word.
func (p *parser) wordExpression() Expr {
	at := p.tok
	next := p.peek()
	bracket := next.key == "(" || next.key == "["
	key := at.key
	switch {
	case p.aliases[key] && next.key != "(":
		return &Column{Name: Quote(p.advance().text)}
	case key == "INTERVAL" && beginsValue(next):
		return p.interval()
	case niladic[key] && next.key != "(" && next.key != ".":
		return p.niladicFunction()
	case bracket && listOpeners[key+next.key] != "":
		p.advanced(p.advance(), listOpeners[key+next.key])
		return p.list(key)
	case p.acceptPair("GROUPING", "SETS"):
		p.advanced(at, "GROUPING SETS")
		return p.list("GROUPING SETS ")
	case next.key == "(" && !clauseWords[key]:
		return p.function()
	}
	return p.columnOrCall()
}

func beginsValue(t token) bool {
	return t.key == "-" || t.key == "+" || t.key == "(" || t.kind != symbolToken && t.kind != endToken && !needsQuotes(t.key)
}

func (p *parser) niladicFunction() Expr {
	if readsClock(p.tok.key) {
		p.advanced(p.tok, "the function "+p.tok.key)
	} else {
		p.doubt(p.tok, `the function %s is not supported; for a column of that name, write "%s"`, p.tok.key, p.tok.text)
	}
	// The single-stage engine takes the word for a column, in the case that it was typed.
	return &Keyword{Text: p.advance().text}
}

func (p *parser) column() *Column {
	if !p.atName() && !p.atPostgresName() {
		p.expectedName("a column" + p.after())
	}
	column := &Column{Name: p.name("a column")}
	for p.accept(".") {
		column.Qualifier = append(column.Qualifier, column.Name)
		column.Name = p.nextPart("a column after the dot")
	}
	return column
}

func (p *parser) columnOrCall() Expr {
	column := p.column()
	if !p.at("(") {
		return column
	}
	p.advanced(p.previous, "a quoted or qualified function name")
	return p.call(token{text: column.String()})
}

// list reads the brackets that follow some keywords.
func (p *parser) list(keywords string) Expr {
	if p.acceptPair("(", ")") {
		return &List{Opener: keywords + "("}
	}
	if !p.accept("[") {
		return &List{Opener: keywords + "(", Items: p.operands()}
	}
	list := &List{Opener: keywords + "["}
	if !p.at("]") {
		list.Items = commaList(p, p.expression)
	}
	p.expect("]")
	return list
}

// operands reads parentheses that hold expressions, or a query, which it gives as one Subquery.
func (p *parser) operands() []Expr {
	if p.at("(") && queryOpeners[p.peek().key] {
		p.advanced(p.peek(), "a subquery in an expression")
		return []Expr{&Subquery{Query: p.subquery()}}
	}
	p.expect("(")
	operands := commaList(p, p.expression)
	// What seemed a subquery may have been only the first term of one.
	if first, ok := operands[0].(*Subquery); ok && len(operands) == 1 && queryContinuers[p.tok.key] {
		p.enter()
		operands[0] = &Subquery{Query: p.finishQuery(Select{}, first.Query)}
		p.leave()
	}
	p.expect(")")
	return operands
}

func (p *parser) parenthesized() Expr {
	at := p.tok
	var items []Expr
	if !p.acceptPair("(", ")") {
		items = p.operands()
	}
	if len(items) == 1 {
		return items[0]
	}
	p.advanced(at, "a row value")
	return &List{Opener: "(", Items: items}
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
		if p.acceptAdvanced(",", "a list after WHEN") {
			condition = &List{Items: append([]Expr{condition}, commaList(p, p.expression)...)}
		}
		p.expect("THEN")
		c.Whens = append(c.Whens, When{If: condition, Then: p.expression()})
	}
	if p.accept("ELSE") {
		c.Else = p.expression()
	}
	p.expect("END")
	return c
}
