package sql

import (
	"strings"
	"unicode/utf16"
)

// maxNameLength is the limit of Pinot 0.11, in UTF-16 units.
const maxNameLength = 128

// name reads the name of a column, a table or an option.
func (p *parser) name(what string) Ident {
	switch {
	case p.atPostgresName():
		return p.postgresName()
	case !p.atName():
		p.expectedName(what)
	case needsQuotes(p.tok.key):
		p.doubt(p.tok, reservedWord, p.tok.text)
	}
	return p.ident()
}

const reservedWord = `%s is a reserved word; to use it as a name, write "%[1]s"`

// atName reports whether some release of Pinot may take the current token for a name.
func (p *parser) atName() bool {
	key := p.tok.key
	return p.tok.kind == quotedToken || p.tok.kind == wordToken && (!needsQuotes(key) || doubtfulName(key))
}

// nameList reads (a, b).
func (p *parser) nameList() []Ident {
	p.expect("(")
	names := commaList(p, func() Ident { return p.name("the name of a column") })
	p.expect(")")
	return names
}

// ident consumes the current token as a name.
func (p *parser) ident() Ident {
	t := p.advance()
	switch {
	case t.text == "":
		p.fail(t, "a name cannot be empty")
	case strings.ContainsAny(t.text, "\r\n"):
		p.fail(t, "a name cannot hold a line break")
	case !p.kind.Own && len(t.text) > maxNameLength && len(utf16.Encode([]rune(t.text))) > maxNameLength:
		p.doubt(t, "a name of more than %d characters is not supported", maxNameLength)
	}
	return Ident{Text: t.text, Quoted: t.kind != wordToken}
}

// expectedName is expected, with advice for a keyword that was likely meant as a name.
func (p *parser) expectedName(what string) {
	if p.atKeywordAsName() {
		p.fail(p.tok, reservedWord, p.tok.text)
	}
	p.expected(what)
}

func (p *parser) atKeywordAsName() bool {
	return needsQuotes(p.tok.key) && !clauseWords[p.tok.key] && p.peek().key != "BY"
}

// ownName reads a name that one of Decant's own statements gives to a column. A
// keyword will do, and is marked as quoted so that it prints safely for Pinot.
func (p *parser) ownName(what string) Ident {
	if p.atKeywordAsName() {
		return Quote(p.advance().text)
	}
	return p.name(what)
}

// nextPart reads the name after a dot.
func (p *parser) nextPart(what string) Ident {
	// Printed without spaces, such a name would join its qualifier: see joinedRun.
	if p.tok.kind == wordToken && strings.Contains(p.tok.text, "$") {
		p.fail(p.tok, `after a dot, write "%s" in double quotes`, excerpt(p.tok.text))
	}
	return p.name(what)
}

func (p *parser) tableName(what string) TableName {
	first := p.name(what)
	if !p.accept(".") {
		return TableName{Name: first}
	}
	return TableName{Database: first, Name: p.nextPart(what)}
}

// columnAlias reads the alias of a select item, if it has one.
func (p *parser) columnAlias() Ident {
	explicit := p.accept("AS")
	key := p.tok.key
	switch {
	case p.tok.kind == stringToken:
		return p.ident()
	case !explicit:
		return p.bareAlias()
	case p.kind.Own && p.atKeywordAsName():
		if p.aliases == nil {
			p.aliases = map[string]bool{}
		}
		p.aliases[key] = true
		return p.ownName("an alias")
	}
	return p.aliasAfterAs()
}

func (p *parser) tableAlias() Ident {
	if p.accept("AS") {
		return p.aliasAfterAs()
	}
	return p.bareAlias()
}

func (p *parser) aliasAfterAs() Ident {
	if p.tok.kind == wordToken && !reserved[p.tok.key] {
		return p.ident()
	}
	return p.name("an alias after AS")
}

// itemEnders show that the word before them continues nothing.
var itemEnders = wordSet(`, ) FROM WHERE JOIN ON`)

func (p *parser) bareAlias() Ident {
	key := p.tok.key
	if !p.atName() || continuing[key] && !itemEnders[p.peek().key] {
		return Ident{}
	}
	if continuing[key] {
		p.doubt(p.tok, "Pinot may read on after %s; write AS before it", p.tok.text)
	}
	if !p.kind.Own && p.previous.key == ")" && isTimeUnit(key) {
		p.doubt(p.tok, "Pinot may take %s for the unit of an interval; write AS before it", p.tok.text)
	}
	return p.name("an alias")
}
