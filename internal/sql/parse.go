package sql

import "strings"

// Parse reads the text of one request: a statement and its options. Any error is an *Error.
func Parse(text string) (*Script, error) {
	own := IsOwn(text)
	script, err := parseScript(text, own)
	if err != nil {
		err.Own = own
		return nil, err
	}
	return script, nil
}

// ParseExpr reads one expression. Any error is an *Error.
func ParseExpr(text string) (Expr, error) {
	p := newParser(text, 0, false)
	e := p.starOrExpression()
	if p.tok.kind != endToken {
		p.expected("the end of the expression")
	}
	if p.err != nil {
		return nil, p.err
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

func parseScript(text string, own bool) (*Script, *Error) {
	start := 0
	if own {
		// Editors add a byte order mark to files. Pinot refuses a query that has one.
		start = markLength(text)
	} else if err := checkPortable(text); err != nil {
		return nil, err
	}
	text, trailing, err := cutOptionClause(text, start)
	if err != nil {
		return nil, err
	}
	p := newParser(text, start, own)
	script := p.script(trailing)
	return script, p.err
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
			p.expected("a statement")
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
		p.unsupported(p.tok, "EXPLAIN PLAN")
	}
	return p.query()
}
