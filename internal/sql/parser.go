package sql

import "fmt"

// maxDepth bounds both the nesting of the text and the height of the tree, so
// that code which walks a tree may recurse freely.
const maxDepth = 200

// parser is a cursor over tokens. It keeps its first error and from then on sees
// only the end of the text, so rules need not check for failure: every loop ends,
// and the caller drops whatever was built.
type parser struct {
	lexer      lexer
	tok        token
	previous   token
	earlierKey string // of the token before previous
	err        *Error

	consumed     int // tokens so far
	depth        int // open expressions and subqueries
	inExpression bool

	own     bool            // the text is one of Decant's own statements
	aliases map[string]bool // keywords that the current query of an own statement took as aliases
}

func newParser(text string, start int, own bool) *parser {
	p := &parser{lexer: lexer{text: text, pos: start}, own: own}
	p.advance()
	return p
}

// advance moves to the next token and returns the one that it leaves.
func (p *parser) advance() token {
	p.earlierKey, p.previous = p.previous.key, p.tok
	if p.err == nil {
		p.consumed++
		p.tok = p.lexer.next()
		if p.tok.kind == badToken && p.lexer.text[p.tok.start:p.tok.end] == "/*+" {
			p.unsupported(p.tok, "a hint")
		} else if p.tok.kind == badToken {
			p.fail(p.tok, "%s", p.tok.text)
		}
	}
	return p.previous
}

func (p *parser) peek() token {
	ahead := p.lexer
	return ahead.next()
}

// at reports whether the current token is the given keyword or symbol.
func (p *parser) at(key string) bool { return p.tok.key == key }

func (p *parser) accept(key string) bool {
	found := p.at(key)
	if found {
		p.advance()
	}
	return found
}

// acceptPair consumes two tokens, or none.
func (p *parser) acceptPair(first, second string) bool {
	return p.at(first) && p.peek().key == second && p.accept(first) && p.accept(second)
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			p.expected(key)
		}
	}
}

// take consumes a token of the given kind and returns its text.
func (p *parser) take(kind tokenKind, what string) string {
	if p.tok.kind != kind {
		p.expected(what)
	}
	return p.advance().text
}

// commaList reads one or more items with commas between them.
func commaList[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func (p *parser) enter() {
	if p.depth++; p.depth > maxDepth {
		p.tooDeep(p.tok)
	}
}

func (p *parser) leave() { p.depth-- }

func (p *parser) tooDeep(at token) {
	p.fail(at, "the query is nested more than %d levels deep", maxDepth)
}

func (p *parser) fail(at token, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.lexer.text, at.start, fmt.Sprintf(format, args...))
	}
	p.tok = token{kind: endToken, start: len(p.lexer.text), end: len(p.lexer.text)}
}

func (p *parser) unsupported(at token, construct string) {
	first := p.err == nil
	if p.fail(at, "%s is not supported", construct); first {
		p.err.beyondTree = true
	}
}

// expected fails at the current token. If that token opens a construct of SQL
// that the tree cannot hold, the message names the construct instead.
func (p *parser) expected(what string) {
	if p.err != nil {
		return
	}
	if construct := p.construct(); construct != "" {
		p.unsupported(p.tok, construct)
		return
	}
	p.fail(p.tok, "expected %s, found %s", what, p.describe(p.tok))
}

func (p *parser) construct() string {
	if construct := constructs[p.tok.key+" "+p.peek().key]; construct != "" {
		return construct
	}
	return constructs[p.tok.key]
}

func (p *parser) describe(t token) string {
	if t.kind == endToken {
		return "the end of the text"
	}
	return excerpt(p.lexer.text[t.start:t.end])
}

// after names the place of the current token for a message, as in " after GROUP BY".
func (p *parser) after() string {
	switch {
	case p.previous.key == "BY":
		return " after " + p.earlierKey + " BY"
	case p.previous.key == ",":
		return " after the comma"
	case p.previous.key != "":
		return " after " + excerpt(p.previous.key)
	}
	return ""
}
