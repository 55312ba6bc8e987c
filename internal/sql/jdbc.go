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

// findDriverLimit gives the offset of the word LIMIT if the text ends as the driver would
// have ended it by default, and otherwise 0.
func findDriverLimit(text string) int {
	before, found := strings.CutSuffix(text, driverLimit)
	if !found || spacedLimit.MatchString(before) {
		return 0
	}
	return len(before) + 1
}

// atDriverLimit reports whether the current token begins a LIMIT that is no part of the query.
func (p *parser) atDriverLimit() bool { return p.driverLimitAt > 0 && p.tok.start == p.driverLimitAt }

// skipDriverLimit passes over a LIMIT that follows one of Decant's own statements.
func (p *parser) skipDriverLimit() {
	if p.kind.Own && p.accept("LIMIT") {
		p.wholeNumber()
	}
}
