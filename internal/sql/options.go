package sql

import (
	"regexp"
	"strings"
)

// patternSpace is what Java's regular expressions count as space.
const patternSpace = whitespace + "\v"

// optionClause is a trailing OPTION(...). Pinot finds it by pattern before it
// parses, with no regard for strings, comments or where a word begins.
type optionClause struct {
	start int
	body  string // between the parentheses; empty if there is no clause
}

func findOptionClause(text string) optionClause {
	text = strings.TrimRight(text, patternSpace)
	text = strings.TrimRight(strings.TrimSuffix(text, ";"), patternSpace)
	text, closed := strings.CutSuffix(text, ")")
	if !closed {
		return optionClause{}
	}
	for open := strings.LastIndexByte(text, ')') + 1; open < len(text)-1; open++ {
		if text[open] != '(' {
			continue
		}
		before := strings.TrimRight(text[:open], patternSpace)
		start := len(before) - len("option")
		if start >= 0 && strings.EqualFold(before[start:], "option") {
			return optionClause{start: start, body: text[open+1:]}
		}
	}
	return optionClause{}
}

// beginsToken reports whether the clause is where its author meant one to be,
// and not inside a string, a comment or a longer word.
func (c optionClause) beginsToken(text string, start int) bool {
	l := lexer{text: text, pos: start}
	for {
		t := l.next()
		if t.start >= c.start {
			return t.start == c.start
		}
	}
}

// cutOptionClause splits a trailing OPTION(...) from text. Its values stay as they
// were typed, quotes included, for that is how Pinot takes them.
func cutOptionClause(text string, start int) (string, []Option, *Error) {
	clause := findOptionClause(text)
	if clause.body == "" || !clause.beginsToken(text, start) {
		return text, nil, nil
	}
	var options []Option
	spellings := map[string]string{}
	for pair := range strings.SplitSeq(clause.body, ",") {
		name, value, _ := strings.Cut(pair, "=")
		name = trimControl(name)
		value = trimControl(value)
		if name == "" || value == "" || strings.Contains(value, "=") {
			return "", nil, errorAt(text, clause.start, "OPTION takes name=value pairs with commas between them")
		}
		key := strings.ToLower(name)
		if earlier, found := spellings[key]; found && earlier != name {
			return "", nil, errorAt(text, clause.start, "OPTION spells "+excerpt(name)+" in two ways")
		}
		spellings[key] = name
		options = append(options, Option{Name: name, Value: value})
	}
	return text[:clause.start], options, nil
}

// trimControl trims as Java does.
func trimControl(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
}

// optionList gathers a script's options, and notices when their order does not
// settle which one wins.
type optionList struct {
	all      []Option
	trailing map[string]string // values from OPTION(...), by lower-case name
	latest   map[string]Option // from SET, by lower-case name
}

func newOptionList(trailing []Option) *optionList {
	list := &optionList{all: trailing, trailing: map[string]string{}, latest: map[string]Option{}}
	for _, option := range trailing {
		list.trailing[strings.ToLower(option.Name)] = option.Value
	}
	return list
}

// add appends the option of a SET. It reports false if versions of Pinot would
// choose differently: OPTION beats SET in 0.11 and loses to it in 1.5, and
// between two spellings of a name the order of a hash table decides.
func (l *optionList) add(option Option) bool {
	key := strings.ToLower(option.Name)
	value, inTrailing := l.trailing[key]
	earlier, inSet := l.latest[key]
	l.all = append(l.all, option)
	l.latest[key] = option
	return (!inTrailing || value == option.Value) && (!inSet || earlier.Name == option.Name)
}

func (p *parser) set(options *optionList) {
	p.expect("SET")
	at := p.tok
	name := p.name("the name of an option")
	p.expect("=")
	if !options.add(Option{Name: name.Text, Value: p.optionValue()}) && !p.kind.Own {
		p.doubt(at, "the option %s is set twice, and versions of Pinot differ on which one wins", p.describe(at))
	}
}

// plainNumber leaves out the forms that Pinot respells as it turns them into text, such as 1e3 and 007.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)

func (p *parser) optionValue() string {
	at := p.tok
	value := p.literal()
	switch {
	case value == nil:
		p.expected("a string, a number, TRUE or FALSE")
		return ""
	case value.Kind == StringLiteral, value.Kind == BoolLiteral:
	case value.Kind == NumberLiteral:
		if !plainNumber.MatchString(value.Text) {
			p.doubt(at, "%s as the value of an option is not supported", excerpt(value.Text))
		}
	default:
		p.unsupported(at, excerpt(value.String())+" as the value of an option")
	}
	return value.Text
}
