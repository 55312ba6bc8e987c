package sql

import "slices"

// run is some of a text's tokens.
type run []token

func tokenize(text string) run {
	var tokens run
	for l := (lexer{text: text}); ; {
		t := l.next()
		if t.kind == endToken {
			return tokens
		}
		tokens = append(tokens, t)
	}
}

func (r run) at(i int) token {
	if i < 0 || i >= len(r) {
		return token{}
	}
	return r[i]
}

// Uses reports whether a text has a keyword, at any depth.
func Uses(text, keyword string) bool {
	return slices.ContainsFunc(tokenize(text), func(t token) bool { return t.key == keyword })
}

// Outline is what a query's outermost FROM joins.
type Outline struct {
	From []Relation
}

// OutlineOf outlines a query.
func OutlineOf(text string) Outline {
	script, err := ParseFull(text)
	if err != nil || script.Query() == nil {
		return Outline{}
	}
	return Outline{From: script.Query().Relations()}
}
