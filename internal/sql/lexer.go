package sql

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	byteOrderMark = "\ufeff"
	whitespace    = " \t\n\r\f"
	digits        = "0123456789"
	hintOpener    = "/*+"
	hintCloser    = "*/"
)

type tokenKind int

const (
	endToken tokenKind = iota
	badToken           // text says what is wrong
	wordToken
	quotedToken
	stringToken
	bytesToken
	prefixedToken // a string such as N'text'; text is all of it, as typed
	numberToken
	symbolToken
)

type token struct {
	kind       tokenKind
	text       string // without quotes and escapes
	key        string // a symbol, or an ASCII word in upper case; otherwise empty
	start, end int
}

// lexer cuts text into tokens, and carries on after a bad one. A copy of a lexer
// reads ahead without moving the original.
type lexer struct {
	text    string
	pos     int
	checked int // where the last run that joinedRun looked at ends
	// postgres says that the text may have PostgreSQL's spellings.
	postgres bool

	// doubt is about the first spelling so far that a basic query may not have.
	doubt      string
	doubtStart int
}

func (l *lexer) doubtAt(start int, message string) {
	if l.doubt == "" {
		l.doubt = message
		l.doubtStart = start
	}
}

func (l *lexer) next() token {
	l.skipSpace()
	start := l.pos
	t := l.scan(l.text[start:])
	t.start = start
	t.end = l.pos
	return t
}

// skipSpace leaves hints and unclosed comments to scan.
func (l *lexer) skipSpace() {
	for {
		l.pos += span(l.text[l.pos:], whitespace)
		n := commentLength(l.text[l.pos:])
		if n == 0 {
			return
		}
		if l.text[l.pos+1] == '/' {
			l.doubtAt(l.pos, "a // comment is not supported; begin it with --")
		}
		l.pos += n
	}
}

func commentLength(s string) int {
	if strings.HasPrefix(s, "--") || strings.HasPrefix(s, "//") {
		end := strings.IndexAny(s, "\r\n")
		if end >= 0 {
			return end
		}
		return len(s)
	}
	if strings.HasPrefix(s, "/*") && !strings.HasPrefix(s, hintOpener) {
		end := strings.Index(s[2:], "*/")
		if end >= 0 {
			return end + 4
		}
	}
	return 0
}

func (l *lexer) scan(s string) token {
	r, _ := utf8.DecodeRuneInString(s)
	switch {
	case s == "":
		return token{kind: endToken}
	case r == '\'':
		return l.quoted(stringToken, s, "string")
	case r == '"':
		return l.quoted(quotedToken, s, "name")
	case strings.HasPrefix(s, "x'") || strings.HasPrefix(s, "X'"):
		l.pos++
		return l.quoted(bytesToken, s[1:], "string")
	case atUnicodeText(s):
		return l.unicodeText(s)
	case isDigit(r) || r == '.' && len(s) > 1 && isDigit(rune(s[1])):
		return l.number(s)
	case isLetter(r):
		return l.word(s)
	}
	return l.symbol(s)
}

func (l *lexer) bad(length int, format string, args ...any) token {
	l.pos += length
	return token{kind: badToken, text: fmt.Sprintf(format, args...)}
}

// quoted reads up to the quote that s begins with. A doubled quote stands for one.
func (l *lexer) quoted(kind tokenKind, s, what string) token {
	quote := s[:1]
	for end := 1; ; end++ {
		n := strings.Index(s[end:], quote)
		if n < 0 {
			return l.bad(len(s), "this %s has no closing %s", what, quote)
		}
		end += n + 1
		if !strings.HasPrefix(s[end:], quote) {
			l.pos += end
			return token{kind: kind, text: strings.ReplaceAll(s[1:end-1], quote+quote, quote)}
		}
	}
}

func (l *lexer) number(s string) token {
	n := span(s, digits)
	if strings.HasPrefix(s[n:], ".") {
		n += 1 + span(s[n+1:], digits)
	}
	n += exponentLength(s[n:])
	// Pinot 0.11 reads 5m as a number with an alias, and 1.5 as a name.
	more := wordLength(s[n:])
	if more > 0 {
		l.doubtAt(l.pos, excerpt(s[:n+more])+" is neither a number nor a name; add a space or quotes")
		if wordLength(s) >= n {
			return l.word(s)
		}
	}
	run := l.joinedRun(s)
	if run != "" {
		return l.badRun(run)
	}
	l.pos += n
	return token{kind: numberToken, text: s[:n]}
}

func exponentLength(s string) int {
	if len(s) < 2 || s[0] != 'e' && s[0] != 'E' {
		return 0
	}
	n := 1
	if s[n] == '+' || s[n] == '-' {
		n++
	}
	count := span(s[n:], digits)
	if count > 0 {
		return n + count
	}
	return 0
}

func (l *lexer) word(s string) token {
	n := wordLength(s)
	t := token{kind: wordToken, text: s[:n]}
	// Only ASCII folds: ToUpper would make a keyword of "ſelect".
	if utf8.RuneCountInString(t.text) == n {
		t.key = strings.ToUpper(t.text)
	}
	if strings.HasPrefix(s[n:], "'") && (t.key == "N" || t.key == "E" || s[0] == '_') {
		return l.prefixedString(s, n)
	}
	run := l.joinedRun(s)
	if run != "" {
		return l.badRun(run)
	}
	l.pos += n
	return t
}

// joinedRun returns the words joined by dots and dashes that s begins with, if
// Calcite may take them for one token: t.$docId is a collation to it, and _a-'b'
// a string in a character set.
func (l *lexer) joinedRun(s string) string {
	if l.pos < l.checked {
		return ""
	}
	first := wordLength(s)
	n := first
	for n < len(s) && (s[n] == '.' || s[n] == '-') {
		n += 1 + wordLength(s[n+1:])
	}
	l.checked = l.pos + n
	prefixesString := n > first && strings.HasPrefix(s[n:], "'") && strings.Contains(s[:n], "_")
	if prefixesString || strings.Contains(s[first:n], "$") {
		return s[:n]
	}
	return ""
}

func (l *lexer) badRun(run string) token {
	return l.bad(len(run), "Pinot reads %s as one word; put its names in double quotes", excerpt(run))
}

func (l *lexer) symbol(s string) token {
	n := 1
	switch s[:min(2, len(s))] {
	case "/*":
		if !strings.HasPrefix(s, hintOpener) {
			return l.bad(len(s), "this comment has no closing */")
		}
		n = len(hintOpener)
	case "::":
		if !l.postgres {
			return l.bad(2, "the :: cast is not supported; write CAST(value AS type)")
		}
		n = 2
	case "<=", ">=", "<>", "!=", "||", hintCloser:
		n = 2
	default:
		if strings.IndexByte("()[],.;=<>+-*/%", s[0]) < 0 {
			return l.stray(s)
		}
	}
	l.pos += n
	return token{kind: symbolToken, text: s[:n], key: s[:n]}
}

func (l *lexer) stray(s string) token {
	r, size := utf8.DecodeRuneInString(s)
	switch r {
	case '‘', '’', '‚':
		return l.bad(size, "found the curly quote %c; a string needs straight quotes (')", r)
	case '“', '”', '„':
		return l.bad(size, `found the curly quote %c; a name needs straight quotes (")`, r)
	case '`':
		return l.bad(size, `Pinot does not take backticks; put a name in double quotes (")`)
	}
	return l.bad(size, "unexpected character %#U", r)
}

// span counts the leading bytes of s that are in set.
func span(s, set string) int {
	n := 0
	for n < len(s) && strings.IndexByte(set, s[n]) >= 0 {
		n++
	}
	return n
}

func wordLength(s string) int {
	for i, r := range s {
		if !isLetter(r) && !isDigit(r) {
			return i
		}
	}
	return len(s)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// isLetter follows Calcite, whose letters are not Unicode's: Hangul, for one, needs quotes.
func isLetter(r rune) bool {
	if r < 0xc0 {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' || r == '$'
	}
	return r <= 0x1fff && r != '×' && r != '÷' ||
		0x3040 <= r && r <= 0x318f || 0x3300 <= r && r <= 0x337f || 0x3400 <= r && r <= 0x3d2d ||
		0x4e00 <= r && r <= 0x9fff || 0xf900 <= r && r <= 0xfaff
}
