package sql

import (
	"slices"
	"strings"
)

// CreateSink is CREATE SINK. It has Brokers and a Topic, a Path, or a Catalog and a Table.
type CreateSink struct {
	IfNotExists bool
	Name        Ident
	View        TableName
	Brokers     string // with commas between them
	Topic       string
	Path        string
	Key         []Ident // of a topic

	Iceberg                                 bool
	Catalog, Table, Warehouse, DecimalScale string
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
	if s.Iceberg {
		return text + " INTO ICEBERG " + printOptions(s.icebergOptions())
	}
	if s.Path != "" {
		return text + " INTO PARQUET " + printOptions(s.parquetOptions())
	}
	text += " INTO KAFKA " + printOptions(s.kafkaOptions())
	if len(s.Key) > 0 {
		text += " KEY (" + render(func(p *printer, key []Ident) { separated(p, ", ", key, p.ident) }, s.Key) + ")"
	}
	return text + " FORMAT JSON"
}

// sinkOption is one NAME 'value' after INTO, and the field that holds the value.
type sinkOption struct {
	name     string
	value    *string
	required bool
}

func (s *CreateSink) kafkaOptions() []sinkOption {
	return []sinkOption{{"BROKERS", &s.Brokers, true}, {"TOPIC", &s.Topic, true}}
}

func (s *CreateSink) parquetOptions() []sinkOption { return []sinkOption{{"PATH", &s.Path, true}} }

func (s *CreateSink) icebergOptions() []sinkOption {
	return []sinkOption{
		{"PATH", &s.Path, false}, {"CATALOG", &s.Catalog, false}, {"TABLE", &s.Table, false},
		{"WAREHOUSE", &s.Warehouse, false}, {"DECIMAL_SCALE", &s.DecimalScale, false},
	}
}

func printOptions(options []sinkOption) string {
	var given []string
	for _, option := range options {
		if *option.value != "" {
			given = append(given, option.name+" "+Str(*option.value).String())
		}
	}
	return "(" + strings.Join(given, ", ") + ")"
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
		p.sinkOptions(sink.parquetOptions())
	case p.accept("ICEBERG"):
		p.intoIceberg(sink)
	default:
		p.expected("KAFKA, PARQUET or ICEBERG after INTO")
	}
	return sink
}

func (p *parser) intoKafka(sink *CreateSink) {
	if p.at("CONNECTION") {
		p.fail(p.tok, "Decant has no connections; write INTO KAFKA (BROKERS 'host:9092', TOPIC 'name'), and allow the brokers with --sink-broker")
	}
	p.sinkOptions(sink.kafkaOptions())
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

func (p *parser) intoIceberg(sink *CreateSink) {
	at := p.tok
	sink.Iceberg = true
	p.sinkOptions(sink.icebergOptions())
	inFolder := sink.Path != "" && sink.Catalog+sink.Table+sink.Warehouse == ""
	inCatalog := sink.Path == "" && sink.Catalog != "" && sink.Table != ""
	if !inFolder && !inCatalog {
		p.fail(at, "write either (PATH '/folder') or (CATALOG 'https://...', TABLE 'namespace.name')")
	}
}

// sinkOptions reads (NAME 'value', ...) into the options' fields.
func (p *parser) sinkOptions(options []sinkOption) {
	var names []string
	for _, option := range options {
		names = append(names, option.name)
	}
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		i := slices.Index(names, p.tok.key)
		if i < 0 {
			p.expected(strings.Join(names, " or "))
			break
		}
		if *options[i].value != "" {
			p.fail(p.tok, "%s is given twice", names[i])
		}
		p.advance()
		p.accept("=")
		if p.tok.kind == stringToken && p.tok.text == "" {
			p.fail(p.tok, "%s cannot be empty", names[i])
		}
		*options[i].value = p.takeString("a value in single quotes after " + names[i])
	}
	i := slices.IndexFunc(options, func(option sinkOption) bool { return option.required && *option.value == "" })
	if i >= 0 && p.at(")") {
		p.fail(p.tok, "%s '...' is missing", names[i])
	}
	p.expect(")")
}
