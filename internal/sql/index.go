package sql

import "strings"

// CreateIndex is CREATE INDEX.
type CreateIndex struct {
	IfNotExists bool
	Name        Ident
	View        TableName
	Columns     []Ident
}

// DropIndex is DROP INDEX.
type DropIndex struct {
	IfExists bool
	Name     TableName
}

// ShowIndexes is SHOW INDEXES, of one view if View has a name.
type ShowIndexes struct {
	View TableName
}

// ShowCreateIndex is SHOW CREATE INDEX.
type ShowCreateIndex struct {
	Name TableName
}

func (*CreateIndex) statement()     {}
func (*DropIndex) statement()       {}
func (*ShowIndexes) statement()     {}
func (*ShowCreateIndex) statement() {}

func (s *CreateIndex) String() string {
	return "CREATE INDEX " + when(s.IfNotExists, "IF NOT EXISTS ") + s.Name.String() + " ON " + s.View.String() + " " + NameList(s.Columns)
}

func (s *DropIndex) String() string {
	return "DROP INDEX " + when(s.IfExists, "IF EXISTS ") + s.Name.String()
}

func (s *ShowIndexes) String() string {
	return "SHOW INDEXES" + when(s.View.Name.Text != "", " ON "+s.View.String())
}

func (s *ShowCreateIndex) String() string { return "SHOW CREATE INDEX " + s.Name.String() }

func when(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

// NameList prints names in parentheses.
func NameList(names []Ident) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = name.String()
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

func (p *parser) indexName() TableName { return p.tableName("the name of an index") }

func (p *parser) createIndex() Statement {
	index := &CreateIndex{IfNotExists: p.ifNotExists(), Name: p.name("the name of an index")}
	if p.at("IN") {
		p.fail(p.tok, "an index is stored with its view; give IN CLUSTER to CREATE MATERIALIZED VIEW")
	}
	p.expect("ON")
	index.View = p.viewName()
	p.expect("(")
	index.Columns = commaList(p, p.columnName)
	p.expect(")")
	return index
}

func (p *parser) columnName() Ident { return p.ownName("the name of a column") }

func (p *parser) showIndexes() Statement {
	if p.accept("ON") || p.accept("FROM") {
		return &ShowIndexes{View: p.viewName()}
	}
	return &ShowIndexes{}
}
