package sql

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Error says where and why a text did not parse.
type Error struct {
	Line, Column int // from 1; Column counts characters
	Message      string
	// Kind is what the opening of the text settles.
	Kind Kind
	// Joins is set when the part of the text that could be read has a join.
	Joins bool
}

func (e *Error) Error() string {
	return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message)
}

func errorAt(text string, offset int, message string) *Error {
	before := strings.TrimPrefix(text[:offset], byteOrderMark)
	lastLine := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{
		Line:    strings.Count(before, "\n") + 1,
		Column:  utf8.RuneCountInString(lastLine) + 1,
		Message: message,
	}
}

// excerpt shortens a piece of the user's text for a message.
func excerpt(text string) string {
	const most = 40
	count := 0
	for i, r := range text {
		if count == most || r == '\n' || r == '\r' {
			return text[:i] + "..."
		}
		count++
	}
	return text
}
