package sql

import (
	"math"
	"strconv"
)

func (p *parser) query() *Select {
	outerAliases := p.aliases
	p.aliases = nil
	defer func() { p.aliases = outerAliases }()

	var around Select
	if p.accept("WITH") {
		around.Recursive = p.acceptAdvanced("RECURSIVE", "WITH RECURSIVE")
		around.With = commaList(p, p.commonTable)
	}
	return p.finishQuery(around, p.queryTerm())
}

// finishQuery reads what follows a query's first term. around holds its WITH clause.
func (p *parser) finishQuery(around Select, first *Select) *Select {
	rows := p.setOperations(first)
	around.OrderBy = p.orderBy()
	p.limit(&around)
	if around.bare() {
		return rows
	}
	if !rows.bare() {
		rows = &Select{Nested: rows}
	}
	rows.With = around.With
	rows.Recursive = around.Recursive
	rows.OrderBy = around.OrderBy
	rows.Limit = around.Limit
	rows.Offset = around.Offset
	return rows
}

var (
	queryOpeners    = wordSet(`SELECT WITH VALUES TABLE`)
	queryContinuers = wordSet(`UNION INTERSECT EXCEPT MINUS ORDER LIMIT OFFSET FETCH`)
)

// queryTerm reads an operand of a set operation.
func (p *parser) queryTerm() *Select {
	switch {
	case p.at("("):
		p.advanced(p.tok, "a query in parentheses")
		return p.enclosedQuery()
	case p.acceptAdvanced("VALUES", "VALUES"):
		return &Select{Values: commaList(p, p.valuesRow)}
	case p.acceptAdvanced("TABLE", "TABLE"):
		return &Select{Items: []SelectItem{{Expr: &Star{}}}, From: &Source{Table: p.tableName("a table after TABLE")}}
	}
	return p.selectBlock()
}

func (p *parser) valuesRow() []Expr {
	e := p.expression()
	if row, ok := e.(*List); ok && len(row.Items) > 0 && (row.Opener == "(" || row.Opener == "ROW(") {
		return row.Items
	}
	return []Expr{e}
}

var (
	unionOperators     = map[string]SetOperator{"UNION": Union, "EXCEPT": Except, "MINUS": Except}
	intersectOperators = map[string]SetOperator{"INTERSECT": Intersect}
)

// setOperations reads the set operations after a term. INTERSECT binds more tightly than the others.
func (p *parser) setOperations(first *Select) *Select {
	intersections := func(term *Select) *Select { return p.setChain(term, intersectOperators, p.queryTerm) }
	return p.setChain(intersections(first), unionOperators, func() *Select { return intersections(p.queryTerm()) })
}

// setChain keeps a run of one operator flat, so that a long UNION makes no deep tree.
func (p *parser) setChain(left *Select, operators map[string]SetOperator, operand func() *Select) *Select {
	var run *SetOperation
	for operators[p.tok.key] != "" {
		p.advanced(p.tok, p.tok.key)
		op := operators[p.advance().key]
		all := !p.accept("DISTINCT") && p.accept("ALL")
		if run == nil || run.Op != op || run.All != all {
			run = &SetOperation{Op: op, All: all, Operands: []*Select{left}}
			left = &Select{Set: run}
		}
		run.Operands = append(run.Operands, operand())
	}
	return left
}

func (p *parser) selectBlock() *Select {
	p.expect("SELECT")
	s := &Select{Hints: p.hints()}
	s.Distinct = !p.acceptAdvanced("ALL", "SELECT ALL") && p.accept("DISTINCT")
	if s.Distinct && p.at("ON") {
		p.fail(p.tok, "Pinot has no DISTINCT ON; number the rows with ROW_NUMBER() OVER (PARTITION BY ... ORDER BY ...) in a subquery, and keep those numbered 1")
	}
	s.Items = commaList(p, p.selectItem)
	if !p.accept("FROM") {
		return s
	}
	s.From = p.joins(p.source())
	if p.accept("WHERE") {
		s.Where = p.expression()
	}
	if p.accept("GROUP") {
		p.expect("BY")
		s.DistinctGroups = !p.acceptAdvanced("ALL", "GROUP BY ALL") && p.acceptAdvanced("DISTINCT", "GROUP BY DISTINCT")
		s.GroupBy = commaList(p, p.expression)
	}
	if p.accept("HAVING") {
		s.Having = p.expression()
	}
	if p.acceptAdvanced("WINDOW", "WINDOW") {
		s.Windows = commaList(p, p.namedWindow)
	}
	if p.acceptAdvanced("QUALIFY", "QUALIFY") {
		s.Qualify = p.expression()
	}
	return s
}

// subquery reads a query in parentheses.
func (p *parser) subquery() *Select {
	p.enter()
	defer p.leave()
	p.expect("(")
	if p.err != nil {
		return &Select{}
	}
	s := p.query()
	p.expect(")")
	return s
}

func (p *parser) commonTable() CommonTable {
	table := CommonTable{Name: p.name("a name after WITH")}
	if p.at("(") {
		p.advanced(p.tok, "a column list in WITH")
		table.Columns = p.nameList()
	}
	p.expect("AS")
	table.Query = p.subquery()
	return table
}

func (p *parser) selectItem() SelectItem {
	e := p.starOrExpression()
	if _, star := e.(*Star); star {
		return SelectItem{Expr: e}
	}
	return SelectItem{Expr: e, Alias: p.columnAlias()}
}

// hints reads /*+ ... */, if that is next.
func (p *parser) hints() []Hint {
	if !p.acceptAdvanced(hintOpener, "a hint") {
		return nil
	}
	hints := commaList(p, p.hint)
	p.expect(hintCloser)
	return hints
}

func (p *parser) hint() Hint {
	hint := Hint{Name: p.name("the name of a hint")}
	if p.accept("(") && !p.accept(")") {
		hint.Options = commaList(p, p.hintOption)
		p.expect(")")
	}
	return hint
}

func (p *parser) hintOption() Expr {
	word := func() Expr {
		literal := p.literal()
		if literal != nil {
			return literal
		}
		return &Keyword{Text: p.name("a name or a constant in the hint").String()}
	}
	key := word()
	if !p.accept("=") {
		return key
	}
	return Apply(Eq, key, word())
}

// orderBy reads an ORDER BY clause, if that is next.
func (p *parser) orderBy() []OrderItem {
	if !p.accept("ORDER") {
		return nil
	}
	p.expect("BY")
	return commaList(p, p.orderItem)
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
	if !p.atDriverLimit() && p.accept("LIMIT") {
		s.Limit = p.limitCount()
		if s.Limit != nil && p.accept(",") {
			s.Offset = *s.Limit
			s.Limit = p.limitCount()
		} else {
			s.Offset = p.offset()
		}
		return
	}
	s.Offset = p.offset()
	switch {
	case p.atDriverLimit():
	case p.acceptAdvanced("LIMIT", "LIMIT after OFFSET"):
		s.Limit = p.limitCount()
	case p.acceptAdvanced("FETCH", "FETCH"):
		p.expectOneOf("FIRST", "NEXT")
		s.Limit = new(p.wholeNumber())
		p.expectOneOf("ROWS", "ROW")
		p.expect("ONLY")
	}
}

func (p *parser) limitCount() *int {
	if p.acceptAdvanced("ALL", "LIMIT ALL") {
		return nil
	}
	return new(p.wholeNumber())
}

func (p *parser) offset() int {
	if !p.accept("OFFSET") {
		return 0
	}
	offset := p.wholeNumber()
	if p.at("ROW") || p.at("ROWS") {
		p.advanced(p.advance(), "ROWS after OFFSET")
	}
	return offset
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
