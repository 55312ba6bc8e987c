package sql

import "strings"

// Mention is a place where a text reads a table.
type Mention struct {
	Table      TableName
	Start, End int  // the name's bytes in the text
	Aliased    bool // the text gives the table another name
}

// aliasEnders may follow a table's name without being its alias.
var aliasEnders = wordSet(`WHERE GROUP HAVING ORDER LIMIT OFFSET FETCH WINDOW QUALIFY UNION INTERSECT EXCEPT MINUS
	JOIN INNER LEFT RIGHT FULL CROSS NATURAL ASOF ON USING OPTION MATCH_CONDITION`)

// fromEnders close a list of tables.
var fromEnders = wordSet(`SELECT WHERE GROUP HAVING ORDER LIMIT WINDOW QUALIFY UNION INTERSECT EXCEPT MINUS ;`)

// Mentions finds the tables that a query reads, by its tokens alone, so that it
// also works on joins and whatever else Parse refuses. It leaves out the names
// that WITH defines.
func Mentions(text string) []Mention {
	var tokens []token
	for l := (lexer{text: text}); len(tokens) == 0 || tokens[len(tokens)-1].kind != endToken; {
		tokens = append(tokens, l.next())
	}
	type level struct{ query, inFrom bool }
	levels := []level{{}}
	defined := map[string]bool{}
	var mentions []Mention
	for i, t := range tokens[:len(tokens)-1] {
		top := &levels[len(levels)-1]
		switch {
		case t.key == "(":
			levels = append(levels, level{})
		case t.key == ")" && len(levels) > 1:
			levels = levels[:len(levels)-1]
		case t.key == "AS" && i > 0 && tokens[i+1].key == "(":
			defined[strings.ToLower(tokens[i-1].text)] = true
		case fromEnders[t.key]:
			top.query, top.inFrom = top.query || t.key == "SELECT", false
		case t.key == "FROM" && top.query && tokens[i-1].key != "DISTINCT", t.key == "JOIN", t.key == "," && top.inFrom:
			top.inFrom = true
			if mention, ok := mentionAt(tokens[i+1:]); ok && !defined[strings.ToLower(mention.Table.Name.Text)] {
				mentions = append(mentions, mention)
			}
		}
	}
	return mentions
}

func mentionAt(tokens []token) (Mention, bool) {
	isName := func(t token) bool { return t.kind == wordToken || t.kind == quotedToken }
	ident := func(t token) Ident { return Ident{Text: t.text, Quoted: t.kind == quotedToken} }
	if !isName(tokens[0]) {
		return Mention{}, false
	}
	mention := Mention{Table: TableName{Name: ident(tokens[0])}, Start: tokens[0].start}
	if tokens[1].key == "." && isName(tokens[2]) {
		mention.Table = TableName{Database: ident(tokens[0]), Name: ident(tokens[2])}
		tokens = tokens[2:]
	}
	mention.End, mention.Aliased = tokens[0].end, isName(tokens[1]) && !aliasEnders[tokens[1].key]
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
