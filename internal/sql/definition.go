package sql

import (
	"cmp"
	"strings"
)

// Definition is the query of a view.
type Definition struct {
	Query    *Select
	NotBasic error // as in a Script
}

// ParseDefinition reads the stored query of a view, basic or not. A keyword may be an alias in it.
func ParseDefinition(text string) (Definition, error) {
	query, p := parseDefinition(text, 0, false)
	if p.err != nil {
		return Definition{}, p.report(p.err)
	}
	definition := Definition{Query: query}
	if p.notBasic != nil {
		definition.NotBasic = p.report(p.notBasic)
	}
	return definition, nil
}

func parseDefinition(text string, start int, postgres bool) (*Select, *parser) {
	p := newParser(text, start, Kind{Own: true})
	p.lexer.postgres = postgres
	query := p.wholeQuery()
	if p.tok.kind != endToken {
		p.expected("the end of the statement")
	}
	return query, p
}

// definition reads AS and a view's query. It keeps the query's text with the comments around
// it, and without any parentheses that hold all of it.
func (p *parser) definition(view *CreateView) {
	if !p.at("AS") {
		p.expected("AS")
		return
	}
	text := p.lexer.text
	extent := textSpan{start: p.tok.end}

	// A parser of its own tells what is not basic in the query from what is wrong in the statement.
	inner := newParser(text, extent.start, p.kind)
	inner.lexer.postgres = true
	inner.driverLimitAt = findDriverLimit(text)
	view.Query = inner.wholeQuery()
	inner.expectEndOfQuery()
	extent.end = inner.tok.start
	next := extent.end

	if inside, ok := inner.insideParentheses(); ok {
		extent = inside
		view.Query, inner = parseDefinition(text[:extent.end], extent.start, true)
	} else if inner.atDriverLimit() && view.Query.OrderBy != nil && view.Query.Limit == nil {
		inner.fail(inner.tok, "this LIMIT may be the JDBC driver's own, and would cut the view short; put the query in parentheses to show where it ends")
	}
	failure := cmp.Or(inner.slip(), inner.err)
	if failure != nil {
		p.fail(p.tok, "")
		p.err = failure
		return
	}
	view.NotBasic = inner.notBasic != nil
	view.Postgres = inner.sawPostgres
	view.QueryText = strings.Trim(text[extent.start:extent.end], whitespace)
	p.lexer.pos = next
	p.advance()
}

// slip gives the doubtful spelling in a query that is otherwise basic, or nil. In a view's
// definition, that is more likely a mistake than meant.
func (p *parser) slip() *Error {
	if p.sawAdvanced {
		return nil
	}
	return p.notBasic
}

// expectEndOfQuery keeps a second LIMIT from passing for the JDBC driver's.
func (p *parser) expectEndOfQuery() {
	if p.tok.kind != endToken && !p.at(";") && !p.atDriverLimit() {
		p.expected("the end of the statement")
	}
}

// textSpan is a part of the text, in bytes.
type textSpan struct{ start, end int }

// enclosure is a pair of parentheses around a query.
type enclosure struct {
	opener, closer int // counted in tokens, from 1
	inside         textSpan
}

// enclosedQuery reads a query in parentheses, and notes where they are.
func (p *parser) enclosedQuery() *Select {
	pair := enclosure{opener: p.consumed, inside: textSpan{start: p.tok.end}}
	query := p.subquery()
	pair.closer = p.consumed - 1
	pair.inside.end = p.previous.start
	p.enclosures = append(p.enclosures, pair)
	return query
}

// insideParentheses gives the text within the innermost pair that holds all that has been read.
func (p *parser) insideParentheses() (inside textSpan, found bool) {
	for depth := 1; depth <= len(p.enclosures) && p.err == nil; depth++ {
		pair := p.enclosures[len(p.enclosures)-depth] // an outer pair closes later
		if pair.opener != depth || pair.closer != p.consumed-depth {
			break
		}
		inside = pair.inside
		found = true
	}
	return inside, found
}
