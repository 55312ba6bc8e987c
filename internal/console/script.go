package console

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	encodings "golang.org/x/text/encoding/unicode"
)

// statement is one request: a statement with its SETs, and no final semicolon.
type statement struct {
	text string
	line int // where it begins
}

// script is text that is cut into statements.
type script struct {
	statements []statement
	// finished says that a semicolon ends the last statement, and that it is not a SET.
	finished bool
}

// split cuts text at the semicolons outside strings, names and comments. A SET goes
// with the statement after it or, at the very end, as in Pinot, with the one before.
// It does not parse, since Pinot takes more than Decant's parser does.
func split(text string) (script, error) {
	text = plainSpaces(text)
	clauses, ended, err := findClauses(text)
	s := script{finished: ended && (len(clauses) == 0 || !clauses[len(clauses)-1].isSet)}
	lastProper := -1
	for i, c := range clauses {
		if !c.isSet {
			lastProper = i
		}
	}
	first, line, counted := 0, 1, 0
	for i, c := range clauses {
		if !c.isSet && i < lastProper || i == len(clauses)-1 {
			start := clauses[first].start
			line, counted = line+lineBreaks(text[counted:start]), start
			s.statements = append(s.statements, statement{text[start:c.end], line})
			first = i + 1
		}
	}
	return s, err
}

// plainSpaces replaces the no-break spaces of text that was copied from a web page,
// which Pinot refuses. Those in strings and names stay.
func plainSpaces(text string) string {
	var out strings.Builder
	for text != "" {
		length, _ := nextToken(text)
		if length < 0 {
			break
		}
		if r, _ := utf8.DecodeRuneInString(text); unicode.Is(unicode.Zs, r) {
			out.WriteByte(' ')
		} else {
			out.WriteString(text[:length])
		}
		text = text[length:]
	}
	return out.String() + text
}

// clause is what stands between two semicolons, less the space and comments around it.
type clause struct {
	start, end int
	isSet      bool
}

func findClauses(text string) (clauses []clause, ended bool, err error) {
	ended = true
	for pos := 0; pos < len(text); {
		length, blank := nextToken(text[pos:])
		if length < 0 {
			return nil, false, fmt.Errorf("line %d: the quote or comment that begins here is never closed", 1+lineBreaks(text[:pos]))
		}
		switch token := text[pos : pos+length]; {
		case blank:
		case token == ";":
			ended = true
		case ended:
			clauses, ended = append(clauses, clause{pos, pos + length, strings.EqualFold(token, "SET")}), false
		default:
			clauses[len(clauses)-1].end = pos + length
		}
		pos += length
	}
	return clauses, ended, nil
}

// nextToken measures what s begins with. The length is negative if that has no end.
func nextToken(s string) (length int, blank bool) {
	through := func(opening int, closing string) int {
		if n := strings.Index(s[opening:], closing); n >= 0 {
			return opening + n + len(closing)
		}
		return -1
	}
	before := func(stop func(rune) bool) int {
		if n := strings.IndexFunc(s, stop); n >= 0 {
			return n
		}
		return len(s)
	}
	switch r, size := utf8.DecodeRuneInString(s); {
	case r == '\'' || r == '"': // a doubled quote reads as two strings, which ends in the same place
		return through(1, s[:1]), false
	case strings.HasPrefix(s, "/*"):
		return through(2, "*/"), true
	case strings.HasPrefix(s, "--"), strings.HasPrefix(s, "//"):
		return before(func(r rune) bool { return r == '\n' || r == '\r' }), true
	case unicode.IsLetter(r):
		return before(func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }), false
	default:
		const byteOrderMark, endOfFile = '\ufeff', '\x1a'
		return size, unicode.IsSpace(r) || r == byteOrderMark || r == endOfFile
	}
}

func lineBreaks(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}

// decodeText reads UTF-8, or the UTF-16 that Windows tools write. It refuses other
// encodings, since a guess would silently change the strings in a query.
func decodeText(data []byte) (string, error) {
	text := string(data)
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		if len(text)%2 != 0 {
			return "", errors.New("the text is UTF-16 that is cut short")
		}
		var err error
		text, err = encodings.UTF16(encodings.LittleEndian, encodings.ExpectBOM).NewDecoder().String(text)
		if err != nil {
			return "", err
		}
	}
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			return "", fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", 1+lineBreaks(text[:i]))
		}
	}
	return text, nil
}
