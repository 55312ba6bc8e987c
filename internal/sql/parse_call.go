package sql

import (
	"slices"
	"strconv"
	"strings"
)

// callShape is what Pinot's grammar demands of a built-in function. Its other
// functions are checked only after parsing.
type callShape struct {
	least, most int
	usage       string
	textOptions bool // every argument but the second is a string
	bareUnit    bool // the first argument is a unit of time with no quotes
}

var builtIns = map[string]callShape{
	"CEIL":          {least: 1, most: 1, usage: "one value"},
	"CEILING":       {least: 1, most: 1, usage: "one value"},
	"FLOOR":         {least: 1, most: 1, usage: "one value"},
	"TRIM":          {least: 1, most: 1, usage: "one value"},
	"SUBSTRING":     {least: 2, most: 3, usage: "two or three values"},
	"TIMESTAMPADD":  {least: 3, most: 3, bareUnit: true, usage: "a unit with no quotes, a number and a time"},
	"TIMESTAMPDIFF": {least: 3, most: 3, bareUnit: true, usage: "a unit with no quotes and two times"},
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
		unit, bare := arg.(*Keyword)
		if s.bareUnit && i == 0 && (!bare || !timeUnits[strings.ToUpper(unit.Text)]) {
			return false
		}
	}
	return s.least <= len(call.Args) && len(call.Args) <= s.most && !call.Distinct && call.Filter == nil
}

// function reads a word that is followed by a parenthesis.
func (p *parser) function() Expr {
	name := p.tok
	if specialForms[name.key] || needsQuotes(name.key) && !reservedFunctions[name.key] {
		p.advanced(name, "the function "+name.key)
	}
	p.ident()
	switch name.key {
	case "CAST":
		return p.cast()
	case "EXTRACT":
		return p.extract()
	}
	return p.call(name)
}

// call reads what follows a function's name.
func (p *parser) call(name token) Expr {
	call := &Call{Name: name.text}
	if queryOpeners[p.peek().key] {
		call.Args = p.operands()
		return p.analytic(call)
	}
	p.expect("(")
	switch {
	case p.accept("*"):
		call.Args = []Expr{&Star{}}
	case !p.at(")"):
		call.Distinct = !p.acceptAdvanced("ALL", "ALL") && p.accept("DISTINCT")
		for more := true; more; more = p.accept(",") {
			call.Args = append(call.Args, p.argument(name, len(call.Args)))
		}
	}
	p.expect(")")
	e := p.analytic(call)
	if shape, builtIn := builtIns[name.key]; builtIn && !shape.fits(call) {
		p.doubt(name, "%s takes %s", name.key, shape.usage)
	}
	return e
}

func (p *parser) argument(function token, position int) Expr {
	if unitAt, takesUnit := unitArguments[function.key]; takesUnit && position == unitAt && p.tok.kind == wordToken {
		next := p.peek().key
		if next == "," || next == ")" {
			if !builtIns[function.key].bareUnit {
				p.doubt(function, "%s takes its unit in single quotes, as in DATE_TRUNC('DAY', ts)", function.key)
			}
			return &Keyword{Text: p.advance().text}
		}
	}
	if function.key == "HISTOGRAM" && position == 1 && p.at("ARRAY") && p.peek().key == "[" {
		return p.list(p.advance().key) // the edges of its bins are the one array that a basic query may have
	}
	if phraseWords[function.key] != nil {
		return p.phrase(function.key)
	}
	return p.expression()
}

// phrase reads an argument of a function that may have keywords in it.
func (p *parser) phrase(function string) Expr {
	words := phraseWords[function]
	var parts []Expr
	switch {
	case words[p.tok.key] && function == "TRIM":
	case words["IN"]:
		parts = append(parts, p.valueBeforeIn())
	default:
		parts = append(parts, p.expression())
	}
	for words[p.tok.key] {
		p.advanced(p.tok, function+"(... "+p.tok.key+" ...)")
		word := p.keyword()
		parts = append(parts, word)
		switch {
		case word.Text == "AS":
			parts = append(parts, &Keyword{Text: p.restOfType(nil)})
		case word.Text == "TO" || word.Text == "USING":
			parts = append(parts, p.keyword())
		case !words[p.tok.key]:
			parts = append(parts, p.expression())
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &Phrase{Parts: parts}
}

func (p *parser) cast() Expr {
	p.expect("(")
	cast := &Cast{Value: p.expression()}
	p.expect("AS")
	at := p.tok
	most, known := castTypes[at.key]
	if !known {
		p.advanced(at, "CAST to "+p.describe(at))
		cast.Type = p.restOfType(nil)
		p.expect(")")
		return cast
	}
	p.advance()
	precision := p.precision()
	if len(precision) > most {
		p.doubt(at, "too many numbers after the type %s", at.key)
	}
	typed := typeName(at.text, precision)
	cast.Type = typeName(at.key, precision)
	if p.tok.kind == wordToken {
		p.advanced(p.tok, p.describe(p.tok)+" after the type of a CAST")
		cast.Type = p.restOfType([]string{typed})
	} else if typed != cast.Type {
		cast.Spelling = typed
	}
	p.expect(")")
	return cast
}

// restOfType reads a type that is not basic, such as INT ARRAY, up to the parenthesis
// that closes its CAST. read is what came before.
func (p *parser) restOfType(read []string) string {
	for open := 0; open > 0 || !p.at(")") || read == nil; {
		switch {
		case p.at("("):
			open++
		case p.at(")") && open > 0:
			open--
		case p.tok.kind == endToken, queryOpeners[p.tok.key] && !p.at("WITH"), p.tok.kind == symbolToken && !slices.Contains([]string{",", "<", ">", "<>"}, p.tok.key):
			p.expected("a type and ) after AS")
			return ""
		}
		t := p.advance()
		read = append(read, p.lexer.text[t.start:t.end])
	}
	return strings.Join(read, " ")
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
	p.expect("(")
	if p.tok.kind == wordToken && !timeUnits[p.tok.key] {
		p.doubt(p.tok, "expected a unit of time such as DAY, found %s", p.describe(p.tok))
	} else if p.tok.kind != wordToken {
		p.expected("a unit of time such as DAY")
	}
	field := p.keyword().Text
	p.expect("FROM")
	extract := &Extract{Field: field, Value: p.expression()}
	p.expect(")")
	return extract
}
