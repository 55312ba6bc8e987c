package sql

import (
	"strconv"
	"strings"
)

// callShape is what Pinot's grammar demands of a built-in function. Its other
// functions are checked only after parsing.
type callShape struct {
	least, most int
	usage       string
	keyword     string // marks the standard's form, as TO does in FLOOR(ts TO DAY)
	textOptions bool   // every argument but the second is a string
}

var builtIns = map[string]callShape{
	"CEIL":      {least: 1, most: 1, usage: "one value", keyword: "TO"},
	"CEILING":   {least: 1, most: 1, usage: "one value", keyword: "TO"},
	"FLOOR":     {least: 1, most: 1, usage: "one value", keyword: "TO"},
	"TRIM":      {least: 1, most: 1, usage: "one value", keyword: "FROM"},
	"SUBSTRING": {least: 2, most: 3, usage: "two or three values", keyword: "FROM"},
	"DATE_TRUNC": {
		least: 2, most: 5, textOptions: true,
		usage: "a unit in single quotes, a time and up to three more strings, as in DATE_TRUNC('DAY', ts)",
	},
}

func (s callShape) fits(call *Call) bool {
	for i, arg := range call.Args {
		_, star := arg.(*Star)
		literal, constant := arg.(*Literal)
		if star || s.textOptions && i != 1 && (!constant || literal.Kind != StringLiteral) {
			return false
		}
	}
	return s.least <= len(call.Args) && len(call.Args) <= s.most && !call.Distinct && call.Filter == nil
}

// function reads a word that is followed by a parenthesis.
func (p *parser) function() Expr {
	name := p.tok
	if specialForms[name.key] || needsQuotes(name.key) && !reservedFunctions[name.key] {
		p.unsupported(name, "the function "+name.key)
	}
	p.ident()
	p.openOperand()
	switch name.key {
	case "TRIM":
		if p.at("BOTH") || p.at("LEADING") || p.at("TRAILING") {
			p.unsupported(p.tok, "TRIM("+p.tok.key+" ...)")
		}
	case "CAST":
		return p.cast()
	case "EXTRACT":
		return p.extract()
	}
	return p.call(name)
}

func (p *parser) call(name token) Expr {
	call := &Call{Name: name.text}
	switch {
	case p.accept("*"):
		call.Args = []Expr{&Star{}}
	case !p.at(")"):
		call.Distinct = p.accept("DISTINCT")
		call.Args = commaList(p, p.expression)
	}
	shape, builtIn := builtIns[name.key]
	if shape.keyword != "" && p.at(shape.keyword) {
		p.unsupported(p.tok, name.key+"(... "+shape.keyword+" ...)")
	}
	p.expect(")")
	if p.accept("FILTER") {
		p.expect("(", "WHERE")
		call.Filter = p.expression()
		p.expect(")")
	}
	if builtIn && !shape.fits(call) {
		p.fail(name, "%s takes %s", name.key, shape.usage)
	}
	return call
}

func (p *parser) cast() Expr {
	cast := &Cast{Value: p.expression()}
	p.expect("AS")
	at := p.tok
	p.take(wordToken, "a type after AS")
	most, known := castTypes[at.key]
	if !known {
		p.unsupported(at, "CAST to "+excerpt(at.text))
	}
	precision := p.precision()
	if len(precision) > most {
		p.fail(at, "too many numbers after the type %s", at.key)
	}
	cast.Type = typeName(at.key, precision)
	if at.text != at.key {
		cast.Spelling = typeName(at.text, precision)
	}
	p.expect(")")
	return cast
}

// precision reads the (10, 2) of DECIMAL(10, 2), if there is one.
func (p *parser) precision() []int {
	if !p.accept("(") {
		return nil
	}
	numbers := commaList(p, p.wholeNumber)
	p.expect(")")
	return numbers
}

func typeName(name string, precision []int) string {
	if len(precision) == 0 {
		return name
	}
	numbers := make([]string, len(precision))
	for i, n := range precision {
		numbers[i] = strconv.Itoa(n)
	}
	return name + "(" + strings.Join(numbers, ", ") + ")"
}

func (p *parser) extract() Expr {
	if !timeUnits[p.tok.key] {
		p.expected("a unit of time such as DAY")
	}
	field := p.advance().key
	p.expect("FROM")
	extract := &Extract{Field: field, Value: p.expression()}
	p.expect(")")
	return extract
}
