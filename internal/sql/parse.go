package sql

import (
	"cmp"
	"strings"
)

// Parse reads the text of one request, a statement and its options, and refuses a query
// that is not basic. Any error is an *Error.
func Parse(text string) (*Script, error) {
	script, p := parseScript(text)
	if failure := cmp.Or(p.notBasic, p.err); failure != nil {
		return nil, p.report(failure)
	}
	return script, nil
}

// ParseFull is Parse for any query. The script says whether that is basic.
func ParseFull(text string) (*Script, error) {
	script, p := parseScript(text)
	switch {
	case p.own && p.notBasic != nil:
		return nil, p.report(p.notBasic)
	case p.err != nil:
		return nil, p.report(p.err)
	case p.notBasic != nil:
		script.NotBasic = p.report(p.notBasic)
	}
	return script, nil
}

// report completes an error with what is known of the whole text.
func (p *parser) report(failure *Error) error {
	failure.Own, failure.Joins = p.own, p.joined
	return failure
}

// ParseExpr reads one basic expression. Any error is an *Error.
func ParseExpr(text string) (Expr, error) {
	p := newParser(text, 0, false)
	e := p.starOrExpression()
	if p.tok.kind != endToken {
		p.expected("the end of the expression")
	}
	if failure := cmp.Or(p.notBasic, p.err); failure != nil {
		return nil, failure
	}
	return e, nil
}

// ownObjects are what Decant's statements are about. Pinot has none of them.
var ownObjects = wordSet(`MATERIALIZED VIEW VIEWS INDEX INDEXES SINK SINKS SOURCE CONNECTION CLUSTER`)

// IsOwn reports whether text begins as one of Decant's own statements, whether or
// not the rest is well formed. It reads no further than it must.
func IsOwn(text string) bool {
	l := lexer{text: text, pos: markLength(text)}
	t := l.next()
	cluster := false
	for t.key == "SET" {
		t = l.next()
		cluster = t.key == "CLUSTER"
		for t.key != ";" && t.kind != endToken {
			t = l.next()
		}
		for t.key == ";" {
			t = l.next()
		}
	}
	switch t.key {
	case "EXPLAIN":
		if t = l.next(); t.key == "PLAN" && l.next().key == "FOR" {
			return l.next().key == "CREATE"
		}
		return t.key == "REWRITE" || t.key == "CREATE"
	case "SUBSCRIBE":
		return true
	case "CREATE":
		if t = l.next(); t.key == "OR" && l.next().key == "REPLACE" {
			t = l.next()
		}
	case "SHOW":
		if t = l.next(); t.key == "CREATE" {
			t = l.next()
		}
	case "DROP", "ALTER", "REFRESH", "SUGGEST":
		t = l.next()
	default:
		return cluster && t.kind == endToken
	}
	return ownObjects[t.key]
}

func markLength(text string) int {
	return len(text) - len(strings.TrimPrefix(text, byteOrderMark))
}

// parseScript also gives the parser, which holds what it found wrong.
func parseScript(text string) (*Script, *parser) {
	own, start := IsOwn(text), 0
	if own {
		// Editors add a byte order mark to files. Pinot refuses a query that has one.
		start = markLength(text)
	} else if err := checkPortable(text); err != nil {
		return nil, &parser{err: err}
	}
	text, trailing, err := cutOptionClause(text, start)
	if err != nil {
		return nil, &parser{err: err, own: own}
	}
	p := newParser(text, start, own)
	return p.script(trailing), p
}

func (p *parser) script(trailing []Option) *Script {
	script := &Script{}
	options := newOptionList(trailing)
	for p.tok.kind != endToken {
		switch {
		case p.own && p.at("SET") && p.peek().key == "CLUSTER":
			p.fail(p.tok, "there is no session to set a cluster for: %s", foreign["CLUSTER"])
		case p.at("SET"):
			p.set(options)
		case p.at(";"):
			p.doubt(p.tok, "expected a statement, found ;")
		case script.Statement == nil:
			script.Statement = p.statement()
		default:
			p.fail(p.tok, "only one statement can be sent at a time")
		}
		p.endStatement(trailing == nil)
	}
	if script.Statement == nil {
		p.expected("a statement")
	}
	script.Options = options.all
	return script
}

// endStatement reads the semicolons after a statement. Pinot 0.11 takes one, and
// overlooks a second if it is the very end of the request.
func (p *parser) endStatement(endsRequest bool) {
	p.skipDriverLimit()
	if !p.accept(";") && p.tok.kind != endToken {
		p.expected("the end of the statement")
	}
	for p.at(";") && (p.own || endsRequest && p.peek().kind == endToken && p.earlierKey != ";") {
		p.advance()
	}
	p.skipDriverLimit()
}

func (p *parser) statement() Statement {
	switch {
	case p.own:
		return p.ownStatement()
	case p.at("EXPLAIN"):
		return p.pinotExplain()
	}
	return p.wholeQuery()
}

// explainWords may stand between EXPLAIN and FOR.
var explainWords = wordSet(`IMPLEMENTATION PLAN EXCLUDING INCLUDING ALL ATTRIBUTES WITH WITHOUT TYPE AS XML JSON DOT`)

func (p *parser) pinotExplain() Statement {
	p.advanced(p.tok, "EXPLAIN PLAN")
	words := []string{p.advance().key}
	for explainWords[p.tok.key] {
		words = append(words, p.advance().key)
	}
	p.expect("FOR")
	return &Explain{Keywords: strings.Join(words, " ") + " FOR", Query: p.wholeQuery()}
}

// wholeQuery reads a query that no other encloses.
func (p *parser) wholeQuery() *Select {
	start := p.tok
	query := p.query()
	// A chain of operators or joins is flat in the text but deep in the tree. A level
	// takes a token, so most trees need not be measured.
	if p.err == nil && p.consumed > maxFullDepth && tooHigh(query) {
		p.fail(start, tooDeep, maxFullDepth)
	}
	return query
}
