package sql

import (
	"math"
	"strconv"
)

func (p *parser) query() *Select {
	outerAliases := p.aliases
	p.aliases = nil
	defer func() { p.aliases = outerAliases }()

	s := &Select{}
	if p.accept("WITH") {
		s.With = commaList(p, p.commonTable)
	}
	p.expect("SELECT")
	s.Distinct = p.accept("DISTINCT")
	s.Items = commaList(p, p.selectItem)
	if p.accept("FROM") {
		s.From = p.source()
		p.filterAndGroup(s)
	}
	if p.accept("ORDER") {
		p.expect("BY")
		s.OrderBy = commaList(p, p.orderItem)
	}
	p.limit(s)
	return s
}

// subquery reads a query in parentheses.
func (p *parser) subquery() *Select {
	p.enter()
	defer p.leave()
	p.expect("(")
	if p.err != nil {
		return nil
	}
	s := p.query()
	p.expect(")")
	return s
}

func (p *parser) commonTable() CommonTable {
	if p.at("RECURSIVE") {
		p.unsupported(p.tok, "WITH RECURSIVE")
	}
	name := p.name("a name after WITH")
	if p.at("(") {
		p.unsupported(p.tok, "a column list in WITH")
	}
	p.expect("AS")
	return CommonTable{Name: name, Query: p.subquery()}
}

func (p *parser) selectItem() SelectItem {
	e := p.starOrExpression()
	if _, star := e.(*Star); star {
		return SelectItem{Expr: e}
	}
	return SelectItem{Expr: e, Alias: p.columnAlias()}
}

func (p *parser) source() *Source {
	source := &Source{}
	if p.at("(") {
		source.Query = p.subquery()
	} else {
		source.Table = p.tableName("a table after FROM")
	}
	source.Alias = p.tableAlias()
	if p.at(",") {
		p.unsupported(p.tok, "a JOIN by comma")
	}
	return source
}

func (p *parser) filterAndGroup(s *Select) {
	if p.accept("WHERE") {
		s.Where = p.expression()
	}
	if p.accept("GROUP") {
		p.expect("BY")
		s.GroupBy = commaList(p, p.expression)
	}
	if p.accept("HAVING") {
		s.Having = p.expression()
	}
}

func (p *parser) orderItem() OrderItem {
	item := OrderItem{Expr: p.expression()}
	item.Desc = !p.accept("ASC") && p.accept("DESC")
	switch {
	case !p.accept("NULLS"):
	case p.accept("FIRST"):
		item.Nulls = NullsFirst
	case p.accept("LAST"):
		item.Nulls = NullsLast
	default:
		p.expected("FIRST or LAST after NULLS")
	}
	return item
}

func (p *parser) limit(s *Select) {
	if p.accept("LIMIT") {
		limit := p.wholeNumber()
		s.Limit = &limit
		if p.accept(",") {
			s.Offset, limit = limit, p.wholeNumber()
			return
		}
	}
	if p.accept("OFFSET") {
		s.Offset = p.wholeNumber()
	}
}

// wholeNumber reads a number that fits Java's int, beyond which Pinot wraps around.
func (p *parser) wholeNumber() int {
	n, err := strconv.ParseInt(p.tok.text, 10, 32)
	if p.tok.kind != numberToken || err != nil {
		p.expected("a whole number up to " + strconv.Itoa(math.MaxInt32) + p.after())
	}
	p.advance()
	return int(n)
}
