package sql

import (
	"slices"
	"strings"
)

// CreateSink is CREATE SINK. It has either Brokers and a Topic, or a Path.
type CreateSink struct {
	IfNotExists bool
	Name        Ident
	View        TableName
	Brokers     string // with commas between them
	Topic       string
	Path        string
	Key         []Ident // of a topic
}

// DropSink is DROP SINK.
type DropSink struct {
	IfExists bool
	Name     Ident
}

// ShowSinks is SHOW SINKS.
type ShowSinks struct{}

func (*CreateSink) statement() {}
func (*DropSink) statement()   {}
func (*ShowSinks) statement()  {}

func (s *CreateSink) String() string {
	text := "CREATE SINK "
	if s.IfNotExists {
		text += "IF NOT EXISTS "
	}
	text += s.Name.String() + " FROM " + s.View.String()
	if s.Path != "" {
		return text + " INTO PARQUET (PATH " + Str(s.Path).String() + ")"
	}
	text += " INTO KAFKA (BROKERS " + Str(s.Brokers).String() + ", TOPIC " + Str(s.Topic).String() + ")"
	if len(s.Key) > 0 {
		text += " KEY (" + render(func(p *printer, key []Ident) { separated(p, ", ", key, p.ident) }, s.Key) + ")"
	}
	return text + " FORMAT JSON"
}

func (s *DropSink) String() string {
	if s.IfExists {
		return "DROP SINK IF EXISTS " + s.Name.String()
	}
	return "DROP SINK " + s.Name.String()
}

func (*ShowSinks) String() string { return "SHOW SINKS" }

// sinkStatement reads a statement whose second word is SINK or SINKS.
func (p *parser) sinkStatement() Statement {
	switch {
	case p.accept("CREATE"):
		p.expect("SINK")
		return p.createSink()
	case p.accept("DROP"):
		p.expect("SINK")
		return &DropSink{IfExists: p.acceptPair("IF", "EXISTS"), Name: p.sinkName()}
	case !p.accept("SHOW"):
		p.fail(p.tok, "%s SINK is not supported; there are CREATE SINK, DROP SINK and SHOW SINKS", p.tok.key)
	}
	p.expect("SINKS")
	return &ShowSinks{}
}

func (p *parser) sinkName() Ident {
	name := p.name("the name of a sink")
	if p.at(".") {
		p.fail(p.tok, "a sink's name has no database; put that before the name of its view")
	}
	return name
}

func (p *parser) createSink() Statement {
	sink := &CreateSink{IfNotExists: p.acceptPair("IF", "NOT")}
	if sink.IfNotExists {
		p.expect("EXISTS")
	}
	sink.Name = p.sinkName()
	if p.at("IN") {
		p.fail(p.tok, "a sink runs in Decant, not in a cluster; leave out IN CLUSTER")
	}
	p.expect("FROM")
	sink.View = p.tableName("the name of a view or a table")
	p.expect("INTO")
	switch {
	case p.accept("KAFKA"):
		p.intoKafka(sink)
	case p.accept("PARQUET"):
		sink.Path = p.sinkOptions("PATH")[0]
	default:
		p.expected("KAFKA or PARQUET after INTO")
	}
	return sink
}

func (p *parser) intoKafka(sink *CreateSink) {
	if p.at("CONNECTION") {
		p.fail(p.tok, "Decant has no connections; write INTO KAFKA (BROKERS 'host:9092', TOPIC 'name'), and allow the brokers with --sink-broker")
	}
	options := p.sinkOptions("BROKERS", "TOPIC")
	sink.Brokers = options[0]
	sink.Topic = options[1]
	if p.accept("KEY") {
		p.expect("(")
		sink.Key = commaList(p, p.columnName)
		p.expect(")")
	}
	if p.at("NOT") {
		p.fail(p.tok, "a sink checks that its KEY is unique, and stops if it is not; leave out NOT ENFORCED")
	}
	if p.accept("FORMAT") && !p.accept("JSON") {
		p.expected("JSON, the only format of a topic")
	}
	if p.accept("ENVELOPE") && !p.accept("UPSERT") {
		p.expected("UPSERT, the only envelope")
	}
}

// sinkOptions reads (NAME 'value', ...), which must give each of names once, and
// gives the values in the order of names.
func (p *parser) sinkOptions(names ...string) []string {
	values := make([]string, len(names))
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		i := slices.Index(names, p.tok.key)
		if i < 0 {
			p.expected(strings.Join(names, " or "))
			break
		}
		if values[i] != "" {
			p.fail(p.tok, "%s is given twice", names[i])
		}
		p.advance()
		p.accept("=")
		if p.tok.kind == stringToken && p.tok.text == "" {
			p.fail(p.tok, "%s cannot be empty", names[i])
		}
		values[i] = p.takeString("a value in single quotes after " + names[i])
	}
	i := slices.Index(values, "")
	if i >= 0 && p.at(")") {
		p.fail(p.tok, "%s '...' is missing", names[i])
	}
	p.expect(")")
	return values
}
