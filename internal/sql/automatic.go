package sql

// ShowAutomatic is SHOW AUTOMATIC VIEWS or, with Decisions set, SHOW AUTOMATIC DECISIONS.
type ShowAutomatic struct {
	Decisions bool
}

// Ruling is what a user decides about an automatic view.
type Ruling string

// The rulings.
const (
	Keep   Ruling = "KEEP"
	Forbid Ruling = "FORBID"
	Allow  Ruling = "ALLOW"
)

// AlterAutomatic is ALTER AUTOMATIC VIEW with a ruling.
type AlterAutomatic struct {
	Name   TableName
	Ruling Ruling
}

func (*ShowAutomatic) statement()  {}
func (*AlterAutomatic) statement() {}

func (s *ShowAutomatic) String() string {
	if s.Decisions {
		return "SHOW AUTOMATIC DECISIONS"
	}
	return "SHOW AUTOMATIC VIEWS"
}

func (a *AlterAutomatic) String() string {
	return "ALTER AUTOMATIC VIEW " + a.Name.String() + " " + string(a.Ruling)
}

func (p *parser) automaticStatement() Statement {
	switch {
	case p.acceptPair("SHOW", "AUTOMATIC"):
		show := &ShowAutomatic{Decisions: p.accept("DECISIONS")}
		if !show.Decisions && !p.accept("VIEWS") {
			p.expected("VIEWS or DECISIONS")
		}
		return show
	case p.acceptPair("ALTER", "AUTOMATIC"):
		p.expect("VIEW")
		name := p.viewName()
		for _, ruling := range []Ruling{Keep, Forbid, Allow} {
			if p.accept(string(ruling)) {
				return &AlterAutomatic{Name: name, Ruling: ruling}
			}
		}
		p.expected("KEEP, FORBID or ALLOW")
	default:
		p.fail(p.tok, "Decant makes and drops automatic views itself; write SHOW AUTOMATIC VIEWS, SHOW AUTOMATIC DECISIONS, "+
			"or ALTER AUTOMATIC VIEW with a name and KEEP, FORBID or ALLOW")
	}
	return nil
}
