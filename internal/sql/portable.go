package sql

import "strings"

// checkPortable refuses a query whose meaning is at the mercy of what Pinot does
// to the text before parsing it. Version 0.11 strips comments by its own rules and
// then looks for OPTION(...); 1.5 looks first and leaves comments to Calcite.
func checkPortable(text string) *Error {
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
	if !strings.Contains(text, "--") && !strings.Contains(text, "/*") {
		return text, nil
	}
	var stripped strings.Builder
	var quote byte
	for i := 0; i < len(text); {
		c := text[i]
		if n := commentLength(text[i:]); quote == 0 && n > 0 {
			if endsAmbiguously(text[i:i+n], text[i+n:]) {
				return "", errorAt(text, i, "versions of Pinot differ on where this comment ends")
			}
			stripped.WriteByte(' ')
			i += n
			continue
		}
		switch {
		case quote == 0 && strings.HasPrefix(text[i:], "/*"):
			return text, nil // a hint or an unclosed comment, which the lexer reports
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == quote:
			quote = 0
		}
		stripped.WriteByte(c)
		i++
	}
	return stripped.String(), nil
}

// endsAmbiguously knows two cases: Calcite does not see the end of /***/, and
// Pinot 0.11 does not end a line at a lone carriage return.
func endsAmbiguously(comment, after string) bool {
	if strings.HasPrefix(comment, "--") {
		after = strings.TrimLeft(after, "\r")
		return after != "" && after[0] != '\n'
	}
	return comment == "/***/"
}
