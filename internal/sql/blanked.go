package sql

import (
	"regexp"
	"slices"
	"strings"
)

// Blank stands in a query's text for a value that was dropped.
const Blank = "?"

var blankList = regexp.MustCompile(`\?( ?, ?\?)+`)

// Blanked is text on one line, without its comments, strings and numbers. It goes by
// tokens alone, so that it works on whatever Parse refuses.
func Blanked(text string) string {
	var out strings.Builder
	l, end := lexer{text: text}, 0
	for t := l.next(); t.kind != endToken; t = l.next() {
		if t.start > end && end > 0 {
			out.WriteByte(' ')
		}
		if end = t.end; t.kind == wordToken || t.kind == quotedToken || t.kind == symbolToken {
			out.WriteString(text[t.start:t.end])
		} else {
			out.WriteString(Blank)
		}
	}
	return blankList.ReplaceAllString(out.String(), Blank)
}

var (
	beginsQuery  = []string{"SELECT", "WITH", "SET", "EXPLAIN"}
	joinsQueries = []string{"UNION", "ALL", "DISTINCT", "EXCEPT", "INTERSECT", "MINUS", ";"}
)

// Queries cuts text wherever one query follows another with no semicolon between them.
func Queries(text string) []string {
	var queries []string
	var last token
	l, start, depth, selected := lexer{text: text}, 0, 0, false
	for t := l.next(); t.kind != endToken; last, t = t, l.next() {
		switch {
		case t.key == "(":
			depth++
		case t.key == ")":
			depth--
		case depth == 0 && slices.Contains(beginsQuery, t.key):
			if selected && !slices.Contains(joinsQueries, last.key) {
				queries, start, selected = append(queries, text[start:last.end]), t.start, false
			}
			selected = selected || t.key == "SELECT"
		}
	}
	return append(queries, text[start:])
}
