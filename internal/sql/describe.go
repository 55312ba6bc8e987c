package sql

// Describe is DESCRIBE [[MATERIALIZED] VIEW] name, of a view of either kind.
type Describe struct {
	Name TableName
}

func (*Describe) statement() {}

func (d *Describe) String() string { return "DESCRIBE VIEW " + d.Name.String() }

func (p *parser) describeView() *Describe {
	p.advance()
	if !p.acceptPair("MATERIALIZED", "VIEW") {
		p.accept("VIEW")
	}
	return &Describe{Name: p.viewName()}
}
