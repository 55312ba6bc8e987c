package sql

// This file reads the spellings of PostgreSQL that Pinot's grammar lacks. They are read only in a view's
// definition and in a query that names a view, and package postgres translates them before Pinot sees either.

// ParsePostgres is Parse for a query that may have PostgreSQL's spellings.
func ParsePostgres(text string) (*Script, error) { return parse(text, true) }

// notePostgres notes a spelling that only PostgreSQL has.
func (p *parser) notePostgres(at token, spelling string) {
	p.sawPostgres = true
	p.advanced(at, spelling)
}

// postgresNames are reserved by Pinot, and name columns in PostgreSQL.
var postgresNames = wordSet(`DATE TIME TIMESTAMP CALL CURSOR MEASURE NEW NEXT ORDINAL PARTITION PATTERN RANGE STREAM`)

// atPostgresName reports whether the current token is such a word, and calls no function.
func (p *parser) atPostgresName() bool {
	return p.lexer.postgres && postgresNames[p.tok.key] && p.peek().key != "(" && p.peek().key != "BY"
}

func (p *parser) postgresName() Ident {
	p.notePostgres(p.tok, "the name "+p.tok.key+" with no quotes")
	return Quote(p.advance().text)
}

// shorthandCasts reads each ::type that follows a value.
func (p *parser) shorthandCasts(e Expr) Expr {
	for p.at("::") {
		p.notePostgres(p.advance(), "the :: cast")
		name := p.keyword().Text
		if p.at("PRECISION") || p.at("VARYING") {
			name += " " + p.advance().key
		}
		name = typeName(name, p.precision())
		if (p.at("WITH") || p.at("WITHOUT")) && p.peek().key == "TIME" { // Pinot has one kind of timestamp
			p.advance()
			p.expect("TIME", "ZONE")
		}
		e = &Cast{Value: e, Type: name, Shorthand: true}
	}
	return e
}
