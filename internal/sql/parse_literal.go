package sql

import (
	"encoding/hex"
	"strings"
	"time"
)

// literal reads a constant, or returns nil if none is next.
func (p *parser) literal() *Literal {
	switch {
	case p.tok.kind == numberToken:
		return &Literal{Kind: NumberLiteral, Text: p.advance().text}
	case (p.at("-") || p.at("+")) && p.peek().kind == numberToken:
		sign := strings.TrimPrefix(p.advance().key, "+")
		return &Literal{Kind: NumberLiteral, Text: sign + p.advance().text}
	case p.at("TRUE") || p.at("FALSE"):
		return &Literal{Kind: BoolLiteral, Text: strings.ToLower(p.advance().key)}
	case p.accept("NULL"):
		return &Literal{Kind: NullLiteral}
	case p.tok.kind == stringToken:
		return p.quotedLiteral(StringLiteral)
	case p.tok.kind == prefixedToken:
		return p.quotedLiteral(VerbatimLiteral)
	case p.tok.kind == bytesToken:
		if _, err := hex.DecodeString(p.tok.text); err != nil {
			p.expected("pairs of hexadecimal digits")
		}
		return p.quotedLiteral(BytesLiteral)
	case typePrefixes[p.tok.key] && p.peek().kind == stringToken, (p.at("TIME") || p.at("TIMESTAMP")) && p.peek().key == "WITH":
		return p.typedLiteral()
	}
	return nil
}

// typedLiteral reads a string that has the name of a type before it.
func (p *parser) typedLiteral() *Literal {
	at := p.advance()
	prefix := at.key
	if p.accept("WITH") {
		prefix += " WITH" + when(p.accept("LOCAL"), " LOCAL") + " TIME ZONE"
		p.expect("TIME", "ZONE")
	}
	switch {
	case prefix == "DATE" && isTimestamp(p.tok.text+" 00:00:00"):
		return p.quotedLiteral(DateLiteral)
	case prefix != "TIMESTAMP":
		p.advanced(at, "a "+prefix+" literal")
	case isTimestamp(p.tok.text):
		return p.quotedLiteral(TimestampLiteral)
	case p.lexer.postgres && isTimestamp(p.tok.text+" 00:00:00"):
		p.notePostgres(at, "a TIMESTAMP with no time of day")
		return &Literal{Kind: TimestampLiteral, Text: p.advance().text + " 00:00:00"}
	default:
		p.doubt(p.tok, "expected a timestamp such as '2026-01-31 23:59:59', found %s", p.describe(p.tok))
	}
	return &Literal{Kind: VerbatimLiteral, Text: prefix + " " + Str(p.takeString("a string")).String()}
}

func (p *parser) quotedLiteral(kind LiteralKind) *Literal {
	literal := &Literal{Kind: kind, Text: p.advance().text}
	if p.tok.kind != stringToken {
		return literal
	}
	// Strings that follow one another, each on a line of its own, make one.
	p.advanced(p.tok, "a string that continues another")
	pieces := []string{literal.String()}
	for p.tok.kind == stringToken {
		pieces = append(pieces, Str(p.advance().text).String())
	}
	return &Literal{Kind: VerbatimLiteral, Text: strings.Join(pieces, "\n")}
}

func isTimestamp(text string) bool {
	seconds, fraction, dotted := strings.Cut(text, ".")
	t, err := time.Parse(time.DateTime, seconds)
	return err == nil && t.Year() > 0 && t.Format(time.DateTime) == seconds &&
		(!dotted || fraction != "" && span(fraction, digits) == len(fraction))
}

func (p *parser) interval() Expr {
	at := p.advance()
	interval := &Interval{Negative: !p.accept("+") && p.accept("-")}
	switch {
	case p.at("("):
		interval.Value = p.parenthesized()
	case p.tok.kind == stringToken:
		interval.Value = Str(p.advance().text)
		if p.lexer.postgres && !isTimeUnit(p.tok.key) {
			p.notePostgres(at, "an INTERVAL with its unit in the quotes")
			return interval
		}
	case p.tok.kind == numberToken:
		interval.Value = p.literal()
	default:
		interval.Value = p.column()
	}
	interval.Unit = p.intervalUnit()
	if p.accept("TO") {
		interval.Unit += " TO " + p.intervalUnit()
	}
	if _, _, simple := interval.Simple(); !simple {
		p.advanced(at, "this form of INTERVAL")
	}
	return interval
}

func (p *parser) intervalUnit() string {
	if !isTimeUnit(p.tok.key) {
		p.expected("a unit of time such as DAY")
	}
	unit := p.advance().key
	return typeName(unit, p.precision())
}

// isTimeUnit takes plurals too.
func isTimeUnit(key string) bool { return timeUnits[strings.TrimSuffix(key, "S")] }
