package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// definition reads what follows a keyword as a query, and keeps its text with the
// comments around it. The tree is nil for SQL that it cannot hold, which is Pinot's to judge.
func (p *parser) definition(opener string) (*Select, string) {
	if !p.at(opener) {
		p.expected(opener)
		return nil, ""
	}
	text, start := p.lexer.text, p.tok.end
	end := len(text)
	tokens := tokenize(text[start:])
	if i := slices.IndexFunc(tokens, func(t token) bool { return t.key == ";" }); i >= 0 {
		tokens, end = tokens[:i], start+tokens[i].start
	}
	next := end
	if tokens.enclosed() {
		start, end = start+tokens[0].end, start+tokens[len(tokens)-1].start
	}
	query, err := parseDefinition(text[:end], start)
	if err != nil && !err.beyondTree && !tokens.has("JOIN", "UNION", "INTERSECT", "EXCEPT") {
		p.fail(p.tok, "")
		p.err = err
		return nil, ""
	}
	p.lexer.pos = next
	p.advance()
	return query, strings.Trim(text[start:end], whitespace)
}

// enclosed reports whether one pair of parentheses holds all the other tokens.
func (r run) enclosed() bool {
	return r.at(0).key == "(" && len(r) > 1 && r[len(r)-1].key == ")" && len(r.outside()) == 0
}

// ParseDefinition reads the query of a view, in which a keyword may be an alias.
func ParseDefinition(text string) (*Select, error) {
	query, err := parseDefinition(text, 0)
	if err != nil {
		return nil, err
	}
	return query, nil
}

func parseDefinition(text string, start int) (*Select, *Error) {
	p := newParser(text, start, true)
	query := p.query()
	if p.tok.kind != endToken {
		p.expected("the end of the statement")
	}
	if p.err != nil {
		return nil, p.err
	}
	return query, nil
}

// unsteady lists the functions whose result differs from one run to the next, as Call.Func spells them.
var unsteady = wordSet(`now mznow ago agomv rand random randinteger uuid uuidv4 uuidv7 sleep
	cid reqid starttime endtime brokerid queryengine stageid workerid`)

// Unsteady names something in a query that gives another result each time, or gives nothing.
func Unsteady(text string) string {
	tokens := tokenize(text)
	for i, t := range tokens {
		switch {
		case tokens.calls(i) && unsteady[funcName(t.text)]:
			return t.text + "()"
		case niladic[t.key] && strings.Contains(t.key, "TIME"), t.key == "CURRENT_DATE", t.key == "TABLESAMPLE":
			return t.key
		case t.key == "(" && (tokens.at(i+1).key == "SELECT" || tokens.at(i+1).key == "WITH"):
			if clauses := tokens[i+1:].untilClosed().clauses(); clauses["LIMIT"] != nil && clauses["ORDER"] == nil {
				return "a subquery's LIMIT with no ORDER BY"
			}
		}
	}
	return ""
}

func (r run) calls(i int) bool {
	return (r[i].kind == wordToken || r[i].kind == quotedToken) && r.at(i+1).key == "("
}

func funcName(text string) string { return (&Call{Name: text}).Func() }

// untilClosed ends before the parenthesis that closes what r is in.
func (r run) untilClosed() run {
	depth := 0
	for i, t := range r {
		switch t.key {
		case "(":
			depth++
		case ")":
			if depth--; depth < 0 {
				return r[:i]
			}
		}
	}
	return r
}

// Uses reports whether a query has one of some keywords, at any depth.
func Uses(text string, keywords ...string) bool { return tokenize(text).has(keywords...) }

// JoinsOuter reports whether a query has an outer join, at any depth.
func JoinsOuter(text string) bool {
	tokens := tokenize(text)
	for i, t := range tokens {
		if t.key == "JOIN" && tokens[max(i-2, 0):i].has("LEFT", "RIGHT", "FULL") {
			return true
		}
	}
	return false
}

// Lookups lists the tables that a query reads through lookUp(). It fails if the
// query may read a table in a way that neither it nor Mentions shows.
func Lookups(text string) ([]TableName, error) {
	tokens := tokenize(text)
	var tables []TableName
	depth := 0
	for i, t := range tokens {
		name, source := funcName(t.text), text[t.start:t.end]
		switch {
		case t.kind == badToken && source != "/*+" && source != "*/":
			return nil, errors.New(t.text)
		case t.key == "(":
			depth++
		case t.key == ")" && depth == 0:
			return nil, errors.New("a parenthesis closes nothing")
		case t.key == ")":
			depth--
		case t.key == "TABLE" || t.key == "APPLY" && tokens[max(i-1, 0):i].has("CROSS", "OUTER"):
			return nil, fmt.Errorf("%s is not supported in a view; name the table in FROM or JOIN", t.key)
		case !tokens.calls(i):
		case name == "groovy" || strings.HasSuffix(name, "subquery"):
			return nil, fmt.Errorf("%s may read tables that Decant cannot see; write a join or a subquery", t.text)
		case name == "lookup" && (tokens.at(i+2).kind != stringToken || tokens.at(i+3).key != ","):
			return nil, errors.New("the first argument of lookUp must be a table's name in single quotes")
		case name == "lookup":
			tables = append(tables, TableName{Name: Quote(tokens[i+2].text)})
		}
	}
	return tables, nil
}
