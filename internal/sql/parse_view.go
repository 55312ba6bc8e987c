package sql

import (
	"slices"
	"strings"
)

// ownStatement reads a statement that IsOwn has recognised.
func (p *parser) ownStatement() Statement {
	switch object := p.peek().key; {
	case object == "SINK" || object == "SINKS":
		return p.sinkStatement()
	case p.accept("SUGGEST"):
		p.expect("MATERIALIZED", "VIEWS")
		return &SuggestViews{}
	case p.accept("CREATE"):
		return p.createView()
	case p.accept("DROP"):
		p.expect("MATERIALIZED", "VIEW")
		return &DropView{IfExists: p.acceptPair("IF", "EXISTS"), Name: p.viewName()}
	case p.accept("SHOW"):
		return p.show()
	case p.accept("ALTER"):
		return p.alterView()
	case p.accept("REFRESH"):
		return p.refreshView()
	}
	p.expect("EXPLAIN", "REWRITE")
	return &ExplainRewrite{Query: p.query()}
}

func (p *parser) viewName() TableName { return p.tableName("the name of a view") }

func (p *parser) createView() Statement {
	if p.at("OR") {
		p.fail(p.tok, "CREATE OR REPLACE is not supported; drop the view and create it again")
	}
	if slices.Contains(otherObjects, p.tok.key) {
		p.fail(p.tok, "CREATE %s is not supported; write CREATE MATERIALIZED VIEW", p.tok.key)
	}
	p.expect("MATERIALIZED", "VIEW")
	view := &CreateView{IfNotExists: p.acceptPair("IF", "NOT")}
	if view.IfNotExists {
		p.expect("EXISTS")
	}
	view.Name = p.viewName()
	if p.accept("(") {
		view.Columns = commaList(p, p.columnDef)
		p.expect(")")
	}
	p.refreshClauses(&view.Refresh)
	p.withClause(&view.Refresh)
	if p.accept("PROPERTIES") {
		view.Properties = p.properties()
		p.withClause(&view.Refresh)
	}
	if p.at("REFRESH") {
		p.fail(p.tok, "REFRESH must come before PROPERTIES and WITH")
	}
	p.expect("AS")
	view.Query, view.QueryText = p.definition()
	return view
}

// definition reads a view's query, and keeps its text with the comments around it.
func (p *parser) definition() (*Select, string) {
	parenthesized := p.accept("(")
	start := p.previous.end
	query := p.query()
	text := strings.Trim(p.lexer.text[start:p.tok.start], whitespace)
	if parenthesized {
		p.expect(")")
	}
	return query, text
}

func (p *parser) columnDef() ColumnDef {
	if p.at("PRIMARY") && p.peek().key == "KEY" {
		p.unsupported(p.tok, "PRIMARY KEY")
	}
	column := ColumnDef{Name: p.ownName("the name of a column")}
	if p.tok.kind != wordToken || p.tok.key == "" {
		p.expected("the type of the column " + excerpt(column.Name.Text))
	}
	column.Type = p.advance().key
	column.Precision = p.precision()
	column.NotNull = p.accept("NOT")
	if !p.accept("NULL") && column.NotNull {
		p.expected("NULL after NOT")
	}
	if p.accept("DEFAULT") {
		if column.Default = p.literal(); column.Default == nil {
			p.expected("a constant after DEFAULT")
		}
	}
	p.columnRole(&column)
	return column
}

func (p *parser) columnRole(column *ColumnDef) {
	switch {
	case p.accept("DIMENSION"):
		column.Role = Dimension
		column.Array = p.accept("ARRAY")
	case p.accept("METRIC"):
		column.Role = Metric
	case p.accept("DATETIME"):
		column.Role = DateTime
		p.expect("FORMAT")
		column.Format = p.take(stringToken, "a format in single quotes")
		p.expect("GRANULARITY")
		column.Granularity = p.take(stringToken, "a granularity in single quotes")
	}
}

func (p *parser) properties() []Property {
	p.expect("(")
	if p.accept(")") {
		return nil
	}
	seen := map[string]bool{}
	properties := commaList(p, func() Property {
		at := p.tok
		key := p.take(stringToken, "the name of a property in single quotes")
		if seen[strings.ToLower(key)] {
			p.fail(at, "duplicate property %s", p.describe(at))
		}
		seen[strings.ToLower(key)] = true
		p.expect("=")
		return Property{Key: key, Value: p.take(stringToken, "a value in single quotes")}
	})
	p.expect(")")
	return properties
}

func (p *parser) show() Statement {
	if p.accept("CREATE") {
		p.expect("MATERIALIZED", "VIEW")
		return &ShowCreateView{Name: p.viewName()}
	}
	p.expect("MATERIALIZED", "VIEWS")
	if p.accept("IN") || p.accept("FROM") {
		return &ShowViews{Database: p.ownName("the name of a database")}
	}
	return &ShowViews{}
}

func (p *parser) alterView() Statement {
	p.expect("MATERIALIZED", "VIEW")
	name := p.viewName()
	switch {
	case p.accept("PAUSE"):
		return &PauseView{Name: name}
	case p.accept("RESUME"):
		return &PauseView{Name: name, Resume: true}
	case !p.at("SET"):
		p.expected("SET PROPERTIES, PAUSE or RESUME")
	}
	p.expect("SET", "PROPERTIES")
	return &AlterView{Name: name, Properties: p.properties()}
}

func (p *parser) refreshView() Statement {
	p.expect("MATERIALIZED", "VIEW")
	refresh := &RefreshView{Name: p.viewName()}
	if p.accept("FROM") {
		refresh.From = p.timeText()
		p.expect("TO")
		refresh.To = p.timeText()
	}
	return refresh
}

// timeText refuses an empty time, which the tree could not tell from an absent one.
func (p *parser) timeText() string {
	if p.tok.kind != stringToken || p.tok.text == "" {
		p.expected("a time in single quotes" + p.after())
	}
	return p.advance().text
}
