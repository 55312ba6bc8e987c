package sql

import (
	"slices"
	"strings"
)

// Outline is the outermost SELECT of a query, cut up by its tokens, so that it also
// describes joins and whatever else Parse refuses.
type Outline struct {
	Distinct bool
	// Items and GroupBy have a nil Expr where the parser cannot read one.
	Items   []SelectItem
	From    []Relation
	GroupBy []Expr
	Having  bool
	// Compound says that the query is not one SELECT, as a UNION is not. It has no other parts then.
	Compound bool
	Windowed bool // it has a window function of its own
	Ordered  bool
	Limited  bool // by LIMIT, OFFSET or FETCH

	text string
	// where is the bytes of the condition, or the place for one; tail is where ORDER BY or LIMIT begins.
	where struct{ start, end int }
	tail  int
}

// Relation is one thing in a FROM clause.
type Relation struct {
	Mention *Mention // nil for a subquery or a name that WITH defines
	Name    Ident    // that qualifies its columns
	// Optional says that an outer join may put nulls in the place of its rows.
	Optional bool
}

// run is some of a text's tokens.
type run []token

func tokenize(text string) run {
	var tokens run
	for l := (lexer{text: text}); ; {
		t := l.next()
		if t.kind == endToken {
			return tokens
		}
		tokens = append(tokens, t)
	}
}

func (r run) at(i int) token {
	if i < 0 || i >= len(r) {
		return token{}
	}
	return r[i]
}

// outside lists the positions of the tokens that are in no parentheses or brackets.
func (r run) outside() []int {
	var positions []int
	depth := 0
	for i, t := range r {
		switch {
		case t.key == "(" || t.key == "[":
			depth++
		case t.key == ")" || t.key == "]":
			depth--
		case depth == 0:
			positions = append(positions, i)
		}
	}
	return positions
}

// split cuts at the given keys where they are outside parentheses, and leaves them out.
func (r run) split(keys ...string) []run {
	var pieces []run
	start := 0
	for _, i := range r.outside() {
		if slices.Contains(keys, r[i].key) {
			pieces, start = append(pieces, r[start:i]), i+1
		}
	}
	return append(pieces, r[start:])
}

func (r run) has(keys ...string) bool {
	return slices.ContainsFunc(r, func(t token) bool { return slices.Contains(keys, t.key) })
}

func (r run) withoutHints(text string) run {
	inHint := false
	return slices.DeleteFunc(r, func(t token) bool {
		source, was := text[t.start:t.end], inHint
		inHint = source == "/*+" || inHint && source != "*/"
		return was || inHint
	})
}

var clauseOpeners = wordSet(`SELECT FROM WHERE GROUP HAVING WINDOW QUALIFY ORDER LIMIT OFFSET FETCH UNION INTERSECT EXCEPT MINUS`)

// clauses gives each clause's tokens, its keyword included, by that keyword.
func (r run) clauses() map[string]run {
	clauses := map[string]run{}
	end := len(r)
	for _, i := range slices.Backward(r.outside()) {
		key, before := r[i].key, r.at(i-1).key
		if clauseOpeners[key] && before != "." && (key != "FROM" || before != "DISTINCT") && before != "WITHIN" {
			clauses[key], end = r[i:end], i
		}
	}
	return clauses
}

// OutlineOf outlines a query. It means something only if Pinot accepts the query.
func OutlineOf(text string) *Outline {
	clauses := tokenize(text).withoutHints(text).clauses()
	o := &Outline{text: text, tail: len(text), Ordered: clauses["ORDER"] != nil}
	for _, key := range []string{"ORDER", "LIMIT", "OFFSET", "FETCH"} {
		if clause := clauses[key]; clause != nil {
			o.tail, o.Limited = min(o.tail, clause[0].start), o.Limited || key != "ORDER"
		}
	}
	items, from := clauses["SELECT"], clauses["FROM"]
	if o.Compound = items == nil || from == nil || slices.Concat(clauses["UNION"], clauses["INTERSECT"], clauses["EXCEPT"], clauses["MINUS"]) != nil; o.Compound {
		return o
	}
	o.Having, o.Windowed = clauses["HAVING"] != nil, slices.Concat(items, clauses["QUALIFY"], clauses["HAVING"]).has("OVER")
	if items = items[1:]; items.at(0).key == "DISTINCT" {
		o.Distinct, items = true, items[1:]
	}
	for _, item := range items.split(",") {
		o.Items = append(o.Items, o.item(item))
	}
	if group := clauses["GROUP"]; len(group) > 2 {
		for _, key := range group[2:].split(",") {
			o.GroupBy = append(o.GroupBy, o.item(key).Expr)
		}
	}
	o.readFrom(from[1:])
	o.where.start, o.where.end = from[len(from)-1].end, from[len(from)-1].end
	if where := clauses["WHERE"]; where != nil {
		o.where.start, o.where.end = where[0].end, where[len(where)-1].end
	}
	return o
}

func (o *Outline) item(tokens run) SelectItem {
	if len(tokens) == 0 {
		return SelectItem{}
	}
	p := newParser(o.text[:tokens[len(tokens)-1].end], tokens[0].start, true)
	if item := p.selectItem(); p.err == nil && p.tok.kind == endToken {
		return item
	}
	return SelectItem{}
}

func (o *Outline) readFrom(tokens run) {
	mentions := Mentions(o.text)
	var before run
	for _, piece := range tokens.split(",", "JOIN") {
		// What precedes JOIN ends the piece before.
		kind := before[max(len(before)-3, 0):]
		relation := Relation{Optional: kind.has("LEFT", "FULL", "ASOF")}
		for i := range o.From {
			o.From[i].Optional = o.From[i].Optional || kind.has("RIGHT", "FULL")
		}
		if i := slices.IndexFunc(mentions, func(m Mention) bool { return m.Start == piece.at(0).start }); i >= 0 {
			relation.Mention, relation.Name = &mentions[i], mentions[i].name()
		}
		o.From, before = append(o.From, relation), piece
	}
}

// Resolve gives the output that an alias or a position stands for, and anything else as it is.
func (o *Outline) Resolve(e Expr) Expr {
	for i, item := range o.Items {
		if column, ok := e.(*Column); ok && column.Qualifier == nil && strings.EqualFold(column.Name.Text, item.Alias.Text) {
			return item.Expr
		}
		if position, ok := e.(*Literal); ok && *position == *Int(int64(i + 1)) {
			return item.Expr
		}
	}
	return e
}

// Filtered is the query with one more condition, which may be nil, in its WHERE. An
// ORDER BY that picks no rows is left out.
func (o *Outline) Filtered(condition Expr) string {
	text := o.text
	if !o.Limited {
		text = strings.TrimRight(text[:o.tail], whitespace)
	}
	switch start, end := o.where.start, o.where.end; {
	case condition == nil:
		return text
	case start == end:
		return text[:start] + " WHERE " + condition.String() + text[end:]
	default:
		return text[:start] + " (" + strings.TrimLeft(text[start:end], " ") + ") AND (" + condition.String() + ")" + text[end:]
	}
}

// Unlimited is the query without its ORDER BY and LIMIT.
func (o *Outline) Unlimited() string { return strings.TrimRight(o.text[:o.tail], whitespace) }

// Parenthesized puts a query's text in parentheses, though it may end in a line comment.
func Parenthesized(text string) string { return "(" + closeComment(text) + ")" }

func closeComment(text string) string {
	if strings.Contains(text[strings.LastIndexByte(text, '\n')+1:], "--") {
		return text + "\n"
	}
	return text
}
