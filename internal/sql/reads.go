package sql

import "slices"

// OnlyReads reports whether text begins as a statement that changes nothing, be it
// Pinot's or Decant's, and whether or not the rest is well formed.
func OnlyReads(text string) bool {
	l := lexer{text: text, pos: markLength(text)}
	t := l.next()
	for t.key == "SET" || t.key == ";" {
		for t.key != ";" && t.kind != endToken {
			t = l.next()
		}
		t = l.next()
	}
	return slices.Contains([]string{"SELECT", "WITH", "VALUES", "(", "EXPLAIN", "SHOW", "SUGGEST"}, t.key)
}
