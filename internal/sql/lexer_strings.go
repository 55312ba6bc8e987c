package sql

import (
	"strconv"
	"strings"
	"unicode/utf16"
)

// This file reads the rare kinds of string and quoted name. None of them is basic.

// prefixedString reads a string such as N'text', E'\t' or _UTF8'text', and keeps it as typed.
func (l *lexer) prefixedString(s string, prefixLength int) token {
	prefix := s[:prefixLength]
	backslashes := strings.EqualFold(prefix, "E")
	for i := prefixLength + 1; i < len(s); i++ {
		switch {
		case backslashes && s[i] == '\\', strings.HasPrefix(s[i:], "''"):
			i++
		case s[i] == '\'':
			l.doubtAt(l.pos, "a string with the prefix "+excerpt(prefix)+" is not supported")
			l.pos += i + 1
			return token{kind: prefixedToken, text: s[:i+1]}
		}
	}
	return l.bad(len(s), "this string has no closing '")
}

const unicodePrefix = "U&"

func atUnicodeText(s string) bool {
	n := len(unicodePrefix)
	return len(s) > n && s[1] == '&' && strings.EqualFold(s[:n], unicodePrefix) && (s[n] == '\'' || s[n] == '"')
}

// unicodeText reads U&'\0061' or U&"\0061", with any UESCAPE clause, as the text that it spells.
func (l *lexer) unicodeText(s string) token {
	start := l.pos
	l.pos += len(unicodePrefix)
	t := l.scan(s[len(unicodePrefix):])
	if t.kind == badToken {
		return t
	}
	escape := `\`
	end := l.pos
	l.skipSpace()
	rest := l.text[l.pos:]
	if strings.EqualFold(rest[:wordLength(rest)], "UESCAPE") {
		l.pos += len("UESCAPE")
		l.skipSpace()
		if !strings.HasPrefix(l.text[l.pos:], "'") {
			return l.bad(0, "UESCAPE takes a character in single quotes")
		}
		escape = l.scan(l.text[l.pos:]).text
	} else {
		l.pos = end
	}
	text, ok := unescapeUnicode(t.text, escape)
	if !ok {
		return l.bad(0, "a Unicode escape is one character and four hexadecimal digits")
	}
	l.doubtAt(start, "a Unicode escape is not supported")
	t.text = text
	return t
}

func unescapeUnicode(text, escape string) (unescaped string, ok bool) {
	if len(escape) != 1 {
		return "", false
	}
	const hexDigits = 4
	var units []uint16
	for {
		plain, rest, found := strings.Cut(text, escape)
		units = append(units, utf16.Encode([]rune(plain))...)
		if !found {
			return string(utf16.Decode(units)), true
		}
		if strings.HasPrefix(rest, escape) {
			units = append(units, uint16(escape[0]))
			text = rest[1:]
			continue
		}
		unit, err := strconv.ParseUint(rest[:min(hexDigits, len(rest))], 16, 16)
		if err != nil || len(rest) < hexDigits {
			return "", false
		}
		units = append(units, uint16(unit))
		text = rest[hexDigits:]
	}
}
