package sql

import (
	"slices"
	"strings"
)

// Mention is a place where a text reads a table.
type Mention struct {
	Table      TableName
	Start, End int      // the name's bytes in the text
	Alias      Ident    // no Text unless the text gives the table another name
	defined    []string // by WITH, at that place
}

// Hides reports whether WITH has defined a name at the mention's place, in any case.
func (m Mention) Hides(table TableName) bool {
	return table.Database.Text == "" && slices.ContainsFunc(m.defined, func(name string) bool { return strings.EqualFold(name, table.Name.Text) })
}

// aliasEnders may follow a table's name without being its alias.
var aliasEnders = wordSet(`WHERE GROUP HAVING ORDER LIMIT OFFSET FETCH WINDOW QUALIFY UNION INTERSECT EXCEPT MINUS
	JOIN INNER LEFT RIGHT FULL CROSS NATURAL ASOF ON USING OPTION MATCH_CONDITION`)

// fromEnders close a list of tables.
var fromEnders = wordSet(`SELECT WHERE GROUP HAVING ORDER LIMIT WINDOW QUALIFY UNION INTERSECT EXCEPT MINUS ;`)

// nesting is what Mentions knows of one level of parentheses.
type nesting struct {
	query, inFrom, inWith bool
	defined               []string // by WITH, here or further out
	defining              string   // the name whose query is being read, which that query cannot see
}

// Mentions finds the tables that a query reads, by its tokens alone, so that it
// also works on joins and whatever else Parse refuses. It leaves out the names
// that WITH defines.
func Mentions(text string) []Mention {
	return slices.DeleteFunc(allMentions(text), func(m Mention) bool { return m.Hides(m.Table) })
}

func allMentions(text string) []Mention {
	tokens := tokenize(text)
	levels := []nesting{{}}
	var mentions []Mention
	wanted := false // a table may come next
	for i, t := range tokens {
		top, here := &levels[len(levels)-1], wanted
		switch wanted = false; {
		case t.key == "(" || t.key == "[":
			levels, wanted = append(levels, nesting{inFrom: here, defined: slices.Clip(top.defined)}), here
		case (t.key == ")" || t.key == "]") && len(levels) > 1:
			levels = levels[:len(levels)-1]
		case t.key == "WITH" && !top.query && (here || !top.inFrom), t.key == "," && top.inWith:
			top.define(tokens.at(i + 1).text)
		case fromEnders[t.key] && tokens.at(i-1).key != ".":
			top.define("")
			top.query = top.query || t.key == "SELECT"
		case t.key == "FROM" && top.query && tokens.at(i-1).key != "DISTINCT", t.key == "JOIN", t.key == "," && top.inFrom:
			top.inFrom, wanted = true, true
		case here:
			if mention, ok := mentionAt(tokens[i:]); ok {
				mention.defined = top.defined
				mentions = append(mentions, mention)
			}
		}
	}
	return mentions
}

// define ends one name of a WITH clause and begins the next, if there is one.
func (n *nesting) define(name string) {
	if n.inWith {
		n.defined = append(n.defined, n.defining)
	}
	n.defining, n.inWith, n.inFrom = name, name != "", false
}

func mentionAt(tokens run) (Mention, bool) {
	isName := func(t token) bool { return t.kind == wordToken || t.kind == quotedToken }
	ident := func(t token) Ident { return Ident{Text: t.text, Quoted: t.kind == quotedToken} }
	if key := tokens[0].key; !isName(tokens[0]) || key == "UNNEST" || key == "LATERAL" || key == "VALUES" {
		return Mention{}, false
	}
	mention := Mention{Table: TableName{Name: ident(tokens[0])}, Start: tokens[0].start}
	if tokens.at(1).key == "." && isName(tokens.at(2)) {
		mention.Table = TableName{Database: ident(tokens[0]), Name: ident(tokens[2])}
		tokens = tokens[2:]
	}
	mention.End = tokens[0].end
	if next := tokens.at(1); next.key == "AS" {
		mention.Alias = ident(tokens.at(2))
	} else if isName(next) && !aliasEnders[next.key] {
		mention.Alias = ident(next)
	}
	return mention, true
}

// Settings finds the options of a text by its tokens alone, as Mentions finds its tables.
func Settings(text string) []Option {
	var options []Option
	var last [3]token
	for l := (lexer{text: text}); ; {
		t := l.next()
		if t.kind == endToken {
			return options
		}
		if opener := last[0].key; last[2].key == "=" && (opener == "SET" || last[1].key == "USEMULTISTAGEENGINE") {
			options = append(options, Option{Name: last[1].text, Value: t.text})
		}
		last = [3]token{last[1], last[2], t}
	}
}
