package sql

import (
	"regexp"
	"strings"
)

// Blank stands in a query's text for a value that was dropped.
const Blank = "?"

var blankList = regexp.MustCompile(`\?( ?, ?\?)+`)

// Blanked is text on one line, without its comments, strings and numbers. It goes by
// tokens alone, so that it works on whatever Parse refuses.
func Blanked(text string) string {
	var out strings.Builder
	l := lexer{text: text}
	end := 0
	for t := l.next(); t.kind != endToken; t = l.next() {
		if t.start > end && end > 0 {
			out.WriteByte(' ')
		}
		end = t.end
		if t.kind == wordToken || t.kind == quotedToken || t.kind == symbolToken {
			out.WriteString(text[t.start:t.end])
		} else {
			out.WriteString(Blank)
		}
	}
	return blankList.ReplaceAllString(out.String(), Blank)
}
