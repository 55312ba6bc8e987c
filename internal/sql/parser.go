package sql

import (
	"fmt"
	"slices"
	"strings"
)

// maxDepth and maxFullDepth bound both the nesting of the text and the height of the tree,
// for a basic query and for any, so that code which walks a tree may recurse freely.
const (
	maxDepth     = 200
	maxFullDepth = 1000
)

// parser is a cursor over tokens. It keeps its first error and from then on sees
// only the end of the text, so rules need not check for failure: every loop ends,
// and the caller drops whatever was built.
type parser struct {
	lexer      lexer
	tok        token
	previous   token
	earlierKey string // of the token before previous
	err        *Error

	notBasic    *Error // about the first thing that a basic query may not have
	sawAdvanced bool   // one such thing is a construct of SQL, and not a doubtful spelling
	doubted     bool   // one such thing is a doubtful spelling
	sawPostgres bool   // one such thing is a spelling that only PostgreSQL has
	joined      bool

	consumed     int // tokens so far
	depth        int // open expressions and subqueries
	inExpression bool

	kind          Kind
	explainsQuery bool            // the statement is EXPLAIN REWRITE, whose query need not be basic
	driverLimitAt int             // where a view's query is followed by the JDBC driver's LIMIT, or 0
	enclosures    []enclosure     // in the order in which they close
	aliases       map[string]bool // keywords that the current query of an own statement took as aliases
}

func newParser(text string, start int, kind Kind) *parser {
	p := &parser{lexer: lexer{text: text, pos: start}, kind: kind}
	p.advance()
	return p
}

// advance moves to the next token and returns the one that it leaves.
func (p *parser) advance() token {
	p.earlierKey = p.previous.key
	p.previous = p.tok
	if p.err == nil {
		p.consumed++
		p.tok = p.lexer.next()
		if p.lexer.doubt != "" && p.notBasic == nil {
			p.notBasic = errorAt(p.lexer.text, p.lexer.doubtStart, p.lexer.doubt)
		}
		if p.tok.kind == badToken {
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

func (p *parser) expectOneOf(keys ...string) {
	if !slices.Contains(keys, p.tok.key) {
		p.expected(strings.Join(keys, " or "))
	}
	p.advance()
}

// keyword consumes the current token as a Keyword.
func (p *parser) keyword() *Keyword {
	if p.tok.kind != wordToken || p.tok.key == "" {
		p.expected("a keyword" + p.after())
	}
	return &Keyword{Text: p.advance().key}
}

// takeString consumes a string and returns its text.
func (p *parser) takeString(what string) string {
	if p.tok.kind != stringToken {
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
	p.depth++
	if p.depth > maxFullDepth {
		p.fail(p.tok, tooDeep, maxFullDepth)
	} else if p.depth > maxDepth {
		p.doubt(p.tok, tooDeep, maxDepth)
	}
}

func (p *parser) leave() { p.depth-- }

const tooDeep = "the query is nested more than %d levels deep"

func (p *parser) fail(at token, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.lexer.text, at.start, fmt.Sprintf(format, args...))
	}
	p.tok = token{kind: endToken, start: len(p.lexer.text), end: len(p.lexer.text)}
}

// unsupported fails at something that the tree cannot hold.
func (p *parser) unsupported(at token, construct string) {
	p.fail(at, "%s is not supported", construct)
}

// doubt notes a spelling that Pinot may refuse, or read differently by release. The query
// is then not basic.
func (p *parser) doubt(at token, format string, args ...any) {
	p.doubted = true
	p.noteNotBasic(at, format, args...)
}

func (p *parser) noteNotBasic(at token, format string, args ...any) {
	if p.notBasic == nil && p.err == nil {
		p.notBasic = errorAt(p.lexer.text, at.start, fmt.Sprintf(format, args...))
	}
}

// advanced notes a construct that is not basic.
func (p *parser) advanced(at token, construct string) {
	p.sawAdvanced = true
	p.noteNotBasic(at, "%s is not supported", construct)
}

// acceptAdvanced is accept for a token that opens a construct which is not basic.
func (p *parser) acceptAdvanced(key, construct string) bool {
	if p.at(key) {
		p.advanced(p.tok, construct)
	}
	return p.accept(key)
}

// expected fails at the current token.
func (p *parser) expected(what string) {
	switch {
	case p.err != nil:
	case p.at(hintCloser):
		p.fail(p.tok, "*/ closes no comment")
	case p.at("TABLESAMPLE"), p.at("MATCH_RECOGNIZE"): // Pinot runs neither
		p.unsupported(p.tok, p.tok.key)
	default:
		p.fail(p.tok, "expected %s, found %s", what, p.describe(p.tok))
	}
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
