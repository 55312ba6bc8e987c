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

func (e *Explain) String() string { return e.Keywords + " " + e.Query.String() }

// String prints the options as SET statements, and then the statement.
func (s *Script) String() string {
	var p printer
	for _, option := range s.Options {
		p.write("SET ", Name(option.Name).String(), " = ", Str(option.Value).String(), "; ")
	}
	return p.String() + s.Statement.String()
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
		p.write("WITH ", when(s.Recursive, "RECURSIVE "))
		separated(p, ", ", s.With, p.commonTable)
		p.write(" ")
	}
	switch {
	case s.Set != nil:
		separated(p, " "+string(s.Set.Op)+when(s.Set.All, " ALL")+" ", s.Set.Operands, p.setOperand)
	case s.Values != nil:
		p.write("VALUES ")
		separated(p, ", ", s.Values, p.expressions)
	case s.Nested != nil:
		p.subquery(s.Nested)
	default:
		p.selectBlock(s)
	}
	p.orderBy(" ORDER BY ", s.OrderBy)
	if s.Limit != nil {
		p.write(" LIMIT ", strconv.Itoa(*s.Limit))
	}
	if s.Offset != 0 {
		p.write(" OFFSET ", strconv.Itoa(s.Offset))
	}
}

func (p *printer) setOperand(s *Select) {
	if s.bare() && s.Set == nil {
		p.query(s)
	} else {
		p.subquery(s)
	}
}

func (p *printer) selectBlock(s *Select) {
	p.write("SELECT")
	p.hints(s.Hints)
	p.write(" ", when(s.Distinct, "DISTINCT "))
	separated(p, ", ", s.Items, p.selectItem)
	if s.From != nil {
		p.write(" FROM ")
		p.source(s.From)
	}
	p.clause(" WHERE ", s.Where)
	if len(s.GroupBy) > 0 {
		p.write(" GROUP BY ", when(s.DistinctGroups, "DISTINCT "))
		separated(p, ", ", s.GroupBy, p.expr)
	}
	p.clause(" HAVING ", s.Having)
	if len(s.Windows) > 0 {
		p.write(" WINDOW ")
		separated(p, ", ", s.Windows, p.namedWindow)
	}
	p.clause(" QUALIFY ", s.Qualify)
}

func (p *printer) hints(hints []Hint) {
	if len(hints) == 0 {
		return
	}
	p.write(" ", hintOpener, " ")
	separated(p, ", ", hints, func(hint Hint) {
		p.ident(hint.Name)
		if len(hint.Options) > 0 {
			p.expressions(hint.Options)
		}
	})
	p.write(" ", hintCloser)
}

// orderBy prints items after their introduction, or nothing if there are none.
func (p *printer) orderBy(introduction string, items []OrderItem) {
	if len(items) > 0 {
		p.write(introduction)
		separated(p, ", ", items, p.orderItem)
	}
}

func (p *printer) subquery(s *Select) {
	p.write("(")
	p.query(s)
	p.write(")")
}

func (p *printer) commonTable(t CommonTable) {
	p.ident(t.Name)
	p.columnList(t.Columns)
	p.write(" AS ")
	p.subquery(t.Query)
}

func (p *printer) selectItem(item SelectItem) {
	p.expr(item.Expr)
	p.alias(item.Alias)
}

func (p *printer) source(s *Source) {
	p.write(when(s.Lateral, "LATERAL "))
	switch {
	case s.Query != nil:
		p.subquery(s.Query)
	case s.Join != nil:
		p.join(s.Join)
	case s.Unnest != nil:
		p.write("UNNEST")
		p.operands(s.Unnest.Arrays)
		p.write(when(s.Unnest.Ordinality, " WITH ORDINALITY"))
	case s.Pivot != nil:
		p.pivot(s.Pivot)
	default:
		p.tableName(s.Table)
		p.hints(s.Hints)
	}
	p.alias(s.Alias)
	p.columnList(s.Columns)
}

func (p *printer) columnList(names []Ident) {
	if len(names) > 0 {
		p.write(" ", NameList(names))
	}
}

func (p *printer) join(j *Join) {
	p.source(j.Left)
	p.write(when(j.Kind != CommaJoin, " "), when(j.Natural, "NATURAL "), string(j.Kind), " ")
	nested := j.Right.Join != nil
	p.write(when(nested, "("))
	p.source(j.Right)
	p.write(when(nested, ")"))
	if j.Match != nil {
		p.write(" MATCH_CONDITION ")
		p.enclosed(j.Match, true)
	}
	p.clause(" ON ", j.On)
	p.write(when(j.Using != nil, " USING"))
	p.columnList(j.Using)
}

func (p *printer) pivot(v *Pivot) {
	p.source(v.Input)
	p.write(" ", v.Keywords, " (")
	separated(p, ", ", v.Measures, p.selectItem)
	p.write(" FOR ")
	p.operand(v.Axis, sumLevel)
	p.write(" IN (")
	separated(p, ", ", v.Cases, func(c PivotCase) {
		p.expr(c.Value)
		p.clause(" AS ", c.Label)
	})
	p.write("))")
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
