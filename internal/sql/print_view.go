package sql

import "strings"

// String prints a clause to a line. If the query may end in a line comment, a
// line break follows it, so that the caller can safely add a semicolon.
func (v *CreateView) String() string { return render((*printer).createView, v) }

// ViewKind is how statements name a plain or a materialized view.
func ViewKind(plain bool) string { return when(!plain, "MATERIALIZED ") + "VIEW" }

func (v *DropView) String() string {
	return "DROP " + ViewKind(v.Plain) + when(v.IfExists, " IF EXISTS") + " " + v.Name.String() + when(v.Cascade, " CASCADE") + when(v.DiscardHistory, discardHistory)
}

func (s *ShowViews) String() string {
	return "SHOW " + ViewKind(s.Plain) + "S" + when(s.Database.Text != "", " FROM "+s.Database.String())
}

func (*SuggestViews) String() string { return "SUGGEST MATERIALIZED VIEWS" }

func (s *ShowCreateView) String() string {
	return "SHOW CREATE " + ViewKind(s.Plain) + " " + s.Name.String()
}

func (v *AlterView) String() string {
	return "ALTER MATERIALIZED VIEW " + v.Name.String() + " SET " + render((*printer).properties, v.Properties) + when(v.DiscardHistory, discardHistory)
}

const discardHistory = " DISCARD HISTORY"

func (v *PauseView) String() string {
	if v.Resume {
		return "ALTER MATERIALIZED VIEW " + v.Name.String() + " RESUME"
	}
	return "ALTER MATERIALIZED VIEW " + v.Name.String() + " PAUSE"
}

func (v *RefreshView) String() string {
	text := "REFRESH MATERIALIZED VIEW " + v.Name.String()
	if v.From != "" || v.To != "" {
		text += " FROM " + Str(v.From).String() + " TO " + Str(v.To).String() + when(v.DiscardHistory, discardHistory)
	}
	return text
}

func (e *ExplainRewrite) String() string {
	return "EXPLAIN " + when(e.Analyze, "ANALYZE ") + "REWRITE " + e.Query.String()
}

func (e *ExplainCreate) String() string { return "EXPLAIN " + e.Create.String() }

func (c ColumnDef) String() string { return render((*printer).columnDef, c) }

// String prints the REFRESH clauses, or nothing for the zero value.
func (r Refresh) String() string {
	var clauses []string
	add := func(wanted bool, clause string) {
		if wanted {
			clauses = append(clauses, "REFRESH "+clause)
		}
	}
	add(r.OnCommit, "ON COMMIT")
	add(r.Manual, "MANUAL")
	add(r.AtCreation, "AT CREATION")
	for _, at := range r.At {
		add(true, "AT "+Str(at).String())
	}
	every := "EVERY '" + FormatPeriod(r.Every) + "'"
	if r.AlignedTo != "" {
		every += " ALIGNED TO " + Str(r.AlignedTo).String()
	}
	add(r.Every != 0, every)
	return strings.Join(clauses, " ")
}

func (p *printer) createView(v *CreateView) {
	p.write("CREATE ", when(v.OrReplace, "OR REPLACE "), ViewKind(v.Plain), " ", when(v.IfNotExists, "IF NOT EXISTS "))
	p.tableName(v.Name)
	p.write(when(v.DiscardHistory, discardHistory))
	if len(v.Columns) > 0 {
		p.write(" (\n  ")
		separated(p, ",\n  ", v.Columns, p.columnDef)
		p.write("\n)")
	}
	if v.Cluster.Text != "" {
		p.write("\nIN CLUSTER ", v.Cluster.String())
	}
	if !v.Refresh.isZero() {
		p.write("\n", v.Refresh.String())
	}
	if len(v.NotNull) > 0 {
		p.write("\nWITH (")
		separated(p, ", ", v.NotNull, func(name Ident) { p.write("ASSERT NOT NULL ", name.String()) })
		p.write(")")
	}
	if len(v.Properties) > 0 {
		p.write("\n")
		p.properties(v.Properties)
	}
	p.write("\nAS ")
	if v.QueryText == "" {
		p.query(v.Query)
		return
	}
	if strings.HasSuffix(v.QueryText, driverLimit) {
		p.write("(", closeComment(v.QueryText), ")") // or it would be taken for the JDBC driver's
		return
	}
	p.write(closeComment(v.QueryText))
}

func (p *printer) columnDef(c ColumnDef) {
	p.ident(c.Name)
	if c.Type == "" {
		return
	}
	p.write(" ", typeName(c.Type, c.Precision))
	if c.NotNull {
		p.write(" NOT NULL")
	}
	if c.Default != nil {
		p.clause(" DEFAULT ", c.Default)
	}
	switch {
	case c.Array:
		p.write(" DIMENSION ARRAY")
	case c.Role == DateTime:
		p.clause(" DATETIME FORMAT ", Str(c.Format))
		p.clause(" GRANULARITY ", Str(c.Granularity))
	case c.Role != "":
		p.write(" ", string(c.Role))
	}
}

func (p *printer) properties(properties []Property) {
	p.write("PROPERTIES (")
	separated(p, ", ", properties, func(property Property) {
		p.quoted("'", property.Key)
		p.write(" = ")
		p.quoted("'", property.Value)
	})
	p.write(")")
}

// closeComment adds a line break to a text that may end in a line comment.
func closeComment(text string) string {
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]
	if strings.Contains(lastLine, "--") || strings.Contains(lastLine, "//") {
		return text + "\n"
	}
	return text
}
