package sql

import (
	"cmp"
	"strings"
)

// Parse reads the text of one request: a statement and its options. The script says whether
// its query is basic. Any error is an *Error.
func Parse(text string) (*Script, error) { return parse(text, false) }

func parse(text string, postgres bool) (*Script, error) {
	script, p := parseScript(text, postgres)
	if p.kind.Own && p.notBasic != nil && !p.explainsQuery {
		return nil, p.report(p.notBasic) // Pinot will never see the text, so Decant must judge it
	}
	if p.err != nil {
		return nil, p.report(p.err)
	}
	script.Kind = p.kind
	script.Doubtful = p.doubted
	script.Postgres = p.sawPostgres
	if p.notBasic != nil {
		script.NotBasic = p.report(p.notBasic)
	}
	return script, nil
}

// report completes an error with what is known of the whole text.
func (p *parser) report(failure *Error) error {
	failure.Kind = p.kind
	failure.Joins = p.joined
	return failure
}

// ParseExpr reads one basic expression. Any error is an *Error.
func ParseExpr(text string) (Expr, error) {
	p := newParser(text, 0, Kind{})
	e := p.starOrExpression()
	if p.tok.kind != endToken {
		p.expected("the end of the expression")
	}
	failure := cmp.Or(p.notBasic, p.err)
	if failure != nil {
		return nil, failure
	}
	return e, nil
}

// parseScript also gives the parser, which holds what it found wrong.
func parseScript(text string, postgres bool) (*Script, *parser) {
	kind, hint := readKind(text)
	if hint != nil {
		return nil, &parser{err: hint, kind: kind}
	}
	start := 0
	if kind.Own {
		// Editors add a byte order mark to files. Pinot refuses a query that has one.
		start = markLength(text)
	} else if err := checkPortable(text); err != nil {
		return nil, &parser{err: err, kind: kind}
	}
	text, trailing, err := cutOptionClause(text, start)
	if err != nil {
		return nil, &parser{err: err, kind: kind}
	}
	p := newParser(text, start, kind)
	p.lexer.postgres = postgres
	return p.script(trailing), p
}

func (p *parser) script(trailing []Option) *Script {
	script := &Script{}
	options := newOptionList(trailing)
	for p.tok.kind != endToken {
		switch {
		case p.kind.Own && p.at("SET") && p.peek().key == "CLUSTER":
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
	for p.at(";") && (p.kind.Own || endsRequest && p.peek().kind == endToken && p.earlierKey != ";") {
		p.advance()
	}
	p.skipDriverLimit()
}

func (p *parser) statement() Statement {
	switch {
	case p.kind.Own:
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
