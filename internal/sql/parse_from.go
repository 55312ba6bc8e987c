package sql

// joins reads the joins that follow a source.
func (p *parser) joins(left *Source) *Source {
	for {
		at := p.tok
		join := &Join{Left: left, Natural: p.accept("NATURAL")}
		join.Kind = p.joinKind()
		if join.Kind == "" {
			if join.Natural {
				p.expected("JOIN")
			}
			return left
		}
		p.joined = true
		if join.Kind == CommaJoin {
			p.advanced(at, "a JOIN by comma")
			join.Right = p.source()
		} else {
			p.advanced(at, "JOIN")
			join.Right = p.source()
			p.joinCondition(join)
		}
		left = &Source{Join: join}
	}
}

// joinKind consumes the words that make a join, or gives "".
func (p *parser) joinKind() JoinKind {
	var kind JoinKind
	switch {
	case p.previous.key != "NATURAL" && p.accept(","):
		return CommaJoin
	case p.acceptPair("CROSS", "APPLY"):
		return CrossApply
	case p.acceptPair("OUTER", "APPLY"):
		return OuterApply
	case p.at("JOIN"), p.accept("INNER"):
		kind = InnerJoin
	case p.accept("CROSS"):
		kind = CrossJoin
	case p.accept("ASOF"):
		kind = AsofJoin
	case p.acceptPair("LEFT", "ASOF"):
		kind = LeftAsofJoin
	case p.at("LEFT"), p.at("RIGHT"), p.at("FULL"):
		kind = JoinKind(p.advance().key + " JOIN")
		p.accept("OUTER")
	default:
		return ""
	}
	p.expect("JOIN")
	return kind
}

func (p *parser) joinCondition(join *Join) {
	if p.accept("MATCH_CONDITION") {
		join.Match = p.expression()
	}
	if p.accept("ON") {
		join.On = p.expression()
	} else if p.accept("USING") {
		join.Using = p.nameList()
	}
}

// source reads one operand of a join, with its alias.
func (p *parser) source() *Source {
	lateral := p.acceptAdvanced("LATERAL", "LATERAL")
	source := &Source{}
	switch {
	case p.at("("):
		source = p.enclosedSource()
	case p.acceptAdvanced("UNNEST", "UNNEST"):
		source.Unnest = &Unnest{Arrays: p.operands()}
		source.Unnest.Ordinality = p.acceptPair("WITH", "ORDINALITY")
	default:
		source.Table = p.tableName("a table after FROM")
		source.Hints = p.hints()
	}
	if source.Join != nil || source.Alias.Text != "" {
		return source // it was complete inside its parentheses
	}
	source.Lateral = source.Lateral || lateral
	for p.at("PIVOT") || p.at("UNPIVOT") {
		source = &Source{Pivot: p.pivot(source)}
	}
	source.Alias = p.tableAlias()
	if source.Alias.Text != "" && p.at("(") {
		p.advanced(p.tok, "a column list after an alias")
		source.Columns = p.nameList()
	}
	return source
}

// enclosedSource reads a query or a join in parentheses. If more parentheses open it,
// only what follows them tells which it is.
func (p *parser) enclosedSource() *Source {
	if queryOpeners[p.peek().key] {
		return &Source{Query: p.subquery()}
	}
	p.enter()
	defer p.leave()
	open := p.advance()
	source := p.source()
	if source.Query != nil && source.Alias.Text == "" && queryContinuers[p.tok.key] {
		source = &Source{Query: p.finishQuery(Select{}, source.Query)}
	} else {
		source = p.joins(source)
	}
	p.advanced(open, "a table or a join in parentheses")
	p.expect(")")
	return source
}

func (p *parser) pivot(input *Source) *Pivot {
	p.advanced(p.tok, p.tok.key)
	pivot := &Pivot{Input: input, Keywords: p.advance().key}
	if p.acceptPair("INCLUDE", "NULLS") || p.acceptPair("EXCLUDE", "NULLS") {
		pivot.Keywords += " " + p.earlierKey + " NULLS"
	}
	p.expect("(")
	pivot.Measures = commaList(p, p.selectItem)
	p.expect("FOR")
	pivot.Axis = p.valueBeforeIn()
	p.expect("IN", "(")
	pivot.Cases = commaList(p, p.pivotCase)
	p.expect(")", ")")
	return pivot
}

func (p *parser) pivotCase() PivotCase {
	c := PivotCase{Value: p.expression()}
	if p.accept("AS") || !p.at(",") && !p.at(")") {
		c.Label = p.expression()
	}
	return c
}
