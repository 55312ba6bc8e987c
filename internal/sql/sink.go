package sql

// CreateSink is CREATE SINK.
type CreateSink struct {
	Name TableName
}

func (*CreateSink) statement() {}

func (s *CreateSink) String() string { return "CREATE SINK " + s.Name.String() }

// sinkStatement reads a statement whose second word is SINK or SINKS.
func (p *parser) sinkStatement() Statement {
	p.fail(p.peek(), "CREATE SINK is not supported; write CREATE MATERIALIZED VIEW")
	return nil
}
