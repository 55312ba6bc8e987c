package sql

import "slices"

var (
	beginsQuery  = []string{"SELECT", "WITH", "SET", "EXPLAIN"}
	joinsQueries = []string{"UNION", "ALL", "DISTINCT", "EXCEPT", "INTERSECT", "MINUS", ";"}
)

// Queries cuts text wherever one query follows another with no semicolon between them.
func Queries(text string) []string {
	var queries []string
	var last token
	l := lexer{text: text}
	start := 0
	depth := 0
	selected := false
	for t := l.next(); t.kind != endToken; last, t = t, l.next() {
		switch {
		case t.key == "(":
			depth++
		case t.key == ")":
			depth--
		case depth == 0 && slices.Contains(beginsQuery, t.key):
			if selected && !slices.Contains(joinsQueries, last.key) {
				queries = append(queries, text[start:last.end])
				start = t.start
				selected = false
			}
			selected = selected || t.key == "SELECT"
		}
	}
	return append(queries, text[start:])
}
