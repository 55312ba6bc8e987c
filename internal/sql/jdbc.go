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

// endsInDriverLimit reports whether a statement's last two tokens end the text as the
// driver would have ended it by default.
func endsInDriverLimit(text string, tokens []token) bool {
	before, found := strings.CutSuffix(text, driverLimit)
	return found && len(tokens) >= 2 && tokens[len(tokens)-2].start == len(before)+1 && !spacedLimit.MatchString(before)
}

// skipDriverLimit passes over a LIMIT that follows one of Decant's own statements.
func (p *parser) skipDriverLimit() {
	if p.own && p.accept("LIMIT") {
		p.wholeNumber()
	}
}
