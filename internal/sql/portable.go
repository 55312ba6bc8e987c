package sql

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// checkPortable refuses a query whose meaning is at the mercy of what Pinot does
// to the text before parsing it. Version 0.11 strips comments by its own rules and
// then looks for OPTION(...); 1.5 looks first and leaves comments to Calcite.
func checkPortable(text string) *Error {
	trimmed := strings.TrimRight(text, whitespace)
	r, size := utf8.DecodeLastRuneInString(trimmed)
	if r < ' ' || unicode.IsSpace(r) {
		return errorAt(text, len(trimmed)-size, "versions of Pinot differ on whether this character is space")
	}
	stripped, err := stripComments(text)
	if err != nil {
		return err
	}
	clause := findOptionClause(text)
	if clause.body != "" && !clause.beginsToken(text, 0) {
		return errorAt(text, clause.start, "Pinot may take this for an OPTION clause")
	}
	if stripped != text && findOptionClause(stripped).body != clause.body {
		return errorAt(text, len(text), "versions of Pinot differ on an OPTION clause with a comment in or after it")
	}
	return nil
}

// stripComments puts a space in place of each comment.
func stripComments(text string) (string, *Error) {
	if !strings.Contains(text, "--") && !strings.Contains(text, "/*") && !strings.Contains(text, "//") {
		return text, nil
	}
	var stripped strings.Builder
	var quote byte
	for i := 0; i < len(text); {
		c := text[i]
		rest := text[i:]
		switch {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case strings.HasPrefix(rest, hintOpener): // the parser reads what is in it
		case strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*"):
			n, err := checkComment(text, i)
			if err != nil {
				return "", err
			}
			c = ' '
			i += n - 1
		}
		stripped.WriteByte(c)
		i++
	}
	return stripped.String(), nil
}

// checkComment returns the length of the comment that opens at start.
func checkComment(text string, start int) (int, *Error) {
	n := commentLength(text[start:])
	if n == 0 {
		l := lexer{text: text, pos: start}
		return 0, errorAt(text, start, l.next().text) // it is never closed
	}
	if endsAmbiguously(text[start:start+n], text[start+n:]) {
		return 0, errorAt(text, start, "versions of Pinot differ on where this comment ends")
	}
	return n, nil
}

// endsAmbiguously knows two cases: Calcite does not see the end of /***/, and
// Pinot 0.11 does not end a line at a lone carriage return.
func endsAmbiguously(comment, after string) bool {
	if !strings.HasPrefix(comment, "/*") {
		after = strings.TrimLeft(after, "\r")
		return after != "" && after[0] != '\n'
	}
	return comment == "/***/"
}
