package sql

import "strings"

// ownStatement reads a statement whose Kind is Own.
func (p *parser) ownStatement() Statement {
	object := p.peek().key
	switch {
	case p.at("DESCRIBE") || p.at("DESC"):
		return p.describeView()
	case object == "SINK" || object == "SINKS":
		return p.sinkStatement()
	case object == "AUTOMATIC":
		return p.automaticStatement()
	case p.accept("SUGGEST"):
		p.expect("MATERIALIZED", "VIEWS")
		return &SuggestViews{}
	case p.at("SUBSCRIBE"):
		p.fail(p.tok, "%s", foreign[p.tok.key])
		return nil
	case foreign[object] != "":
		p.fail(p.peek(), "%s", foreign[object])
		return nil
	case p.acceptPair("CREATE", "INDEX"):
		return p.createIndex()
	case p.accept("CREATE"):
		return p.createView()
	case p.acceptPair("DROP", "INDEX"):
		return &DropIndex{IfExists: p.acceptPair("IF", "EXISTS"), Name: p.indexName()}
	case p.accept("DROP"):
		return p.dropView()
	case p.accept("SHOW"):
		return p.show()
	case p.accept("ALTER"):
		return p.alterView()
	case p.accept("REFRESH"):
		return p.refreshView()
	}
	return p.explain()
}

// foreign gives Decant's way for what other systems have statements for.
var foreign = map[string]string{
	"SOURCE":     "Decant has no sources; have Pinot ingest the stream into a REALTIME table, and define the view on that table",
	"CONNECTION": "Decant has no connections; name the brokers in CREATE SINK ... INTO KAFKA (BROKERS '...', TOPIC '...')",
	"CLUSTER":    "a cluster is one of Pinot's server tenants, which Pinot manages; choose one with CREATE MATERIALIZED VIEW name IN CLUSTER tenant",
	"SUBSCRIBE":  "Decant has no SUBSCRIBE; publish a view's changes with CREATE SINK",
}

func (p *parser) explain() Statement {
	p.expect("EXPLAIN")
	p.acceptPair("PLAN", "FOR")
	if p.accept("CREATE") {
		return &ExplainCreate{Create: p.createView()}
	}
	explain := &ExplainRewrite{Analyze: p.accept("ANALYZE")}
	p.expect("REWRITE")
	p.explainsQuery = true
	p.lexer.postgres = true // the query may name a view
	explain.Query = p.wholeQuery()
	p.expectEndOfQuery()
	return explain
}

func (p *parser) dropView() *DropView {
	drop := &DropView{}
	drop.Plain = p.viewKind("VIEW")
	drop.IfExists = p.acceptPair("IF", "EXISTS")
	drop.Name = p.viewName()
	if !p.accept("RESTRICT") {
		drop.Cascade = p.accept("CASCADE")
	}
	drop.DiscardHistory = p.discardHistory()
	return drop
}

// discardHistory reads the words with which a statement may lose buckets that cannot be built again.
func (p *parser) discardHistory() bool {
	found := p.accept("DISCARD")
	if found {
		p.expect("HISTORY")
	}
	return found
}

func (p *parser) viewName() TableName { return p.tableName("the name of a view") }

// viewKind reads [MATERIALIZED] and a noun.
func (p *parser) viewKind(noun string) (plain bool) {
	plain = !p.accept("MATERIALIZED")
	p.expect(noun)
	return plain
}

func (p *parser) ifNotExists() bool {
	found := p.acceptPair("IF", "NOT")
	if found {
		p.expect("EXISTS")
	}
	return found
}

func (p *parser) createView() *CreateView {
	view := &CreateView{OrReplace: p.acceptPair("OR", "REPLACE"), Plain: p.viewKind("VIEW")}
	at := p.tok
	view.IfNotExists = p.ifNotExists()
	if view.IfNotExists && view.OrReplace {
		p.fail(at, "OR REPLACE cannot be combined with IF NOT EXISTS")
	}
	view.Name = p.viewName()
	view.DiscardHistory = view.OrReplace && p.discardHistory()
	if p.accept("(") {
		view.Columns = commaList(p, func() ColumnDef {
			if view.Plain {
				return ColumnDef{Name: p.columnName()}
			}
			return p.columnDef()
		})
		p.expect(")")
	}
	if !view.Plain {
		p.storageClauses(view)
	}
	p.definition(view)
	return view
}

func (p *parser) storageClauses(view *CreateView) {
	if p.acceptPair("IN", "CLUSTER") {
		view.Cluster = p.name("the name of a server tenant")
	}
	p.refreshClauses(&view.Refresh)
	p.withClause(view)
	if p.accept("PROPERTIES") {
		view.Properties = p.properties()
		p.withClause(view)
	}
	if p.at("REFRESH") {
		p.fail(p.tok, "REFRESH must come before PROPERTIES and WITH")
	}
}

func (p *parser) columnDef() ColumnDef {
	if p.at("PRIMARY") && p.peek().key == "KEY" {
		p.unsupported(p.tok, "PRIMARY KEY")
	}
	column := ColumnDef{Name: p.columnName()}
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
		column.Default = p.literal()
		if column.Default == nil {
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
		column.Format = p.takeString("a format in single quotes")
		p.expect("GRANULARITY")
		column.Granularity = p.takeString("a granularity in single quotes")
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
		key := p.takeString("the name of a property in single quotes")
		if seen[strings.ToLower(key)] {
			p.fail(at, "duplicate property %s", p.describe(at))
		}
		seen[strings.ToLower(key)] = true
		p.expect("=")
		return Property{Key: key, Value: p.takeString("a value in single quotes")}
	})
	p.expect(")")
	return properties
}

func (p *parser) show() Statement {
	switch {
	case p.acceptPair("CREATE", "INDEX"):
		return &ShowCreateIndex{Name: p.indexName()}
	case p.accept("CREATE"):
		return &ShowCreateView{Plain: p.viewKind("VIEW"), Name: p.viewName()}
	case p.accept("INDEXES"):
		return p.showIndexes()
	}
	show := &ShowViews{Plain: p.viewKind("VIEWS")}
	if p.accept("IN") || p.accept("FROM") {
		show.Database = p.ownName("the name of a database")
	}
	return show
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
	return &AlterView{Name: name, Properties: p.properties(), DiscardHistory: p.discardHistory()}
}

func (p *parser) refreshView() Statement {
	p.expect("MATERIALIZED", "VIEW")
	refresh := &RefreshView{Name: p.viewName()}
	if p.accept("FROM") {
		refresh.From = p.timeText()
		p.expect("TO")
		refresh.To = p.timeText()
		refresh.DiscardHistory = p.discardHistory()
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
