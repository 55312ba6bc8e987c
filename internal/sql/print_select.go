package sql

import "strconv"

func (s *Select) String() string {
	text := render((*printer).query, s)
	// Pinot would cut an ending such as IN ('option(a') out as an OPTION clause,
	// unless something follows the parenthesis.
	if findOptionClause(text).body != "" {
		return text + " OFFSET 0"
	}
	return text
}

func (t TableName) String() string { return render((*printer).tableName, t) }

func (p *printer) tableName(t TableName) {
	if t.Database.Text != "" {
		p.ident(t.Database)
		p.write(".")
	}
	p.ident(t.Name)
}

func (p *printer) query(s *Select) {
	if len(s.With) > 0 {
		p.write("WITH ")
		separated(p, ", ", s.With, p.commonTable)
		p.write(" ")
	}
	p.write("SELECT ")
	if s.Distinct {
		p.write("DISTINCT ")
	}
	separated(p, ", ", s.Items, p.selectItem)
	if s.From != nil {
		p.source(s.From)
	}
	p.clause(" WHERE ", s.Where)
	if len(s.GroupBy) > 0 {
		p.write(" GROUP BY ")
		separated(p, ", ", s.GroupBy, p.expr)
	}
	p.clause(" HAVING ", s.Having)
	p.orderAndLimit(s)
}

func (p *printer) orderAndLimit(s *Select) {
	if len(s.OrderBy) > 0 {
		p.write(" ORDER BY ")
		separated(p, ", ", s.OrderBy, p.orderItem)
	}
	if s.Limit != nil {
		p.write(" LIMIT ", strconv.Itoa(*s.Limit))
	}
	if s.Offset != 0 {
		p.write(" OFFSET ", strconv.Itoa(s.Offset))
	}
}

func (p *printer) subquery(s *Select) {
	p.write("(")
	p.query(s)
	p.write(")")
}

func (p *printer) commonTable(t CommonTable) {
	p.ident(t.Name)
	p.write(" AS ")
	p.subquery(t.Query)
}

func (p *printer) selectItem(item SelectItem) {
	p.expr(item.Expr)
	p.alias(item.Alias)
}

func (p *printer) source(s *Source) {
	p.write(" FROM ")
	if s.Query != nil {
		p.subquery(s.Query)
	} else {
		p.tableName(s.Table)
	}
	p.alias(s.Alias)
}

func (p *printer) alias(name Ident) {
	if name.Text != "" {
		p.write(" AS ")
		p.ident(name)
	}
}

func (p *printer) orderItem(item OrderItem) {
	p.expr(item.Expr)
	if item.Desc {
		p.write(" DESC")
	}
	switch item.Nulls {
	case NullsFirst:
		p.write(" NULLS FIRST")
	case NullsLast:
		p.write(" NULLS LAST")
	}
}
