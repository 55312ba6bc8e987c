package sql

import (
	"regexp"
	"strings"
)

// Pinot's JDBC driver appends " LIMIT n" to any text in which that word does not stand
// between spaces. It does so after a semicolon too. The number is the most rows that its
// caller asked for, and a million by default.

// driverLimit is what the driver appends by default.
const driverLimit = " LIMIT 1000000"

var spacedLimit = regexp.MustCompile(`(?i)[ \t\n\v\f\r]limit[ \t\n\v\f\r]`)

// cutDriverLimit takes the driver's default LIMIT from the end of a text, if the
// driver would have put it there.
func cutDriverLimit(text string) (before string, found bool) {
	before, found = strings.CutSuffix(text, driverLimit)
	if !found || spacedLimit.MatchString(before) {
		return text, false
	}
	return before, true
}

// skipDriverLimit passes over a LIMIT that follows one of Decant's own statements.
func (p *parser) skipDriverLimit() {
	if p.own && p.accept("LIMIT") {
		p.wholeNumber()
	}
}

// storedDefinition reads the query of a new view, and leaves the driver's LIMIT out of it.
func (p *parser) storedDefinition() (*Select, string) {
	whole := p.lexer.text
	cut, appended := cutDriverLimit(whole)
	if !appended || len(cut) < p.tok.end {
		return p.definition("AS")
	}
	p.lexer.text = cut
	query, text := p.definition("AS")
	p.lexer.text = whole
	if p.tok.kind != endToken || p.err != nil {
		return query, text // a semicolon keeps the LIMIT apart
	}
	if closeComment(text) != text {
		return query, text // the LIMIT is part of a comment
	}
	p.advance()
	// With an ORDER BY, the user may have meant it.
	outline := OutlineOf(text)
	if outline.Ordered && !outline.Limited {
		p.fail(p.tok, "this LIMIT may be the JDBC driver's own, and would cut the view short; put the query in parentheses to show where it ends")
	}
	return query, text
}
