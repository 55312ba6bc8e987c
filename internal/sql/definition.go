package sql

import "strings"

// definition reads what follows a keyword as a query, and gives its text with the
// comments around it. It gives the tree only if the query is basic.
func (p *parser) definition(opener string) (basic *Select, text string) {
	if !p.at(opener) {
		p.expected(opener)
		return nil, ""
	}
	whole, start := p.lexer.text, p.tok.end
	tokens, next := statementTokens(whole, start)
	end := next
	mayBeDrivers := opener == "AS" && endsInDriverLimit(whole, tokens)
	if mayBeDrivers {
		tokens = tokens[:len(tokens)-2]
		end -= len(driverLimit)
	}
	if layers := enclosingPairs(tokens); layers > 0 {
		start, end = tokens[layers-1].end, tokens[len(tokens)-layers].start
		mayBeDrivers = false
	}
	query, inner := parseDefinition(whole[:end], start)
	failure := inner.err
	if inner.notBasic != nil && !inner.sawAdvanced {
		failure = inner.notBasic // it is more likely a slip than meant
	}
	if failure == nil && mayBeDrivers && query.OrderBy != nil && query.Limit == nil {
		failure = errorAt(whole, end+1, "this LIMIT may be the JDBC driver's own, and would cut the view short; put the query in parentheses to show where it ends")
	}
	if failure != nil {
		p.fail(p.tok, "")
		p.err = failure
		return nil, ""
	}
	p.lexer.pos = next
	p.advance()
	if inner.notBasic == nil {
		basic = query
	}
	return basic, strings.Trim(whole[start:end], whitespace)
}

// statementTokens lists the tokens from start to the end of the statement, and says where that is.
func statementTokens(text string, start int) (tokens []token, end int) {
	l := lexer{text: text, pos: start}
	for {
		t := l.next()
		if t.kind == endToken || t.key == ";" {
			return tokens, t.start
		}
		tokens = append(tokens, t)
	}
}

// enclosingPairs counts the pairs of parentheses that hold all the other tokens.
func enclosingPairs(tokens []token) int {
	pairs := 0
	for 2*pairs+1 < len(tokens) && tokens[pairs].key == "(" && tokens[len(tokens)-1-pairs].key == ")" {
		pairs++
	}
	// In (a) UNION (b), the first parenthesis is closed before the last.
	depth, least := pairs, pairs
	for _, t := range tokens[pairs : len(tokens)-pairs] {
		switch t.key {
		case "(":
			depth++
		case ")":
			depth--
			least = min(least, depth)
		}
	}
	return least
}

// Definition is the query of a view.
type Definition struct {
	Query    *Select
	NotBasic error // as in a Script
}

// ParseDefinition reads the query of a view, basic or not. A keyword may be an alias in it.
func ParseDefinition(text string) (Definition, error) {
	query, p := parseDefinition(text, 0)
	if p.err != nil {
		return Definition{}, p.report(p.err)
	}
	definition := Definition{Query: query}
	if p.notBasic != nil {
		definition.NotBasic = p.report(p.notBasic)
	}
	return definition, nil
}

func parseDefinition(text string, start int) (*Select, *parser) {
	p := newParser(text, start, true)
	query := p.wholeQuery()
	if p.tok.kind != endToken {
		p.expected("the end of the statement")
	}
	return query, p
}
