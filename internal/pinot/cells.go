package pinot

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Cells is the rows of a reply, with each cell still in JSON.
type Cells [][]json.RawMessage

var errNotRows = errors.New("the reply's rows are not lists")

// UnmarshalJSON cuts one copy of the text into cells, which is several times faster than the
// allocation for each that package json would make. That package has checked the syntax.
func (c *Cells) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	if text[0] != '[' {
		return errNotRows
	}
	rows := Cells{}
	var spare []json.RawMessage
	for rest := skipSeparators(bytes.Clone(text[1:])); rest[0] != ']'; rest = skipSeparators(rest[1:]) {
		if rest[0] != '[' {
			return errNotRows
		}
		if len(rows) > 0 && cap(spare) < len(rows[0]) {
			const mostRowsAtOnce = 1024
			spare = make([]json.RawMessage, 0, len(rows[0])*min(len(rows), mostRowsAtOnce))
		}
		row := spare
		for rest = skipSeparators(rest[1:]); rest[0] != ']'; rest = skipSeparators(rest) {
			length := valueLength(rest)
			row = append(row, rest[:length:length])
			rest = rest[length:]
		}
		rows = append(rows, row[:len(row):len(row)])
		spare = row[len(row):]
	}
	*c = rows
	return nil
}

func isSeparator(b byte) bool { return b == ',' || b <= ' ' }

func skipSeparators(text []byte) []byte {
	for isSeparator(text[0]) {
		text = text[1:]
	}
	return text
}

// valueLength is that of the element that some valid rest of a JSON list starts with.
func valueLength(text []byte) int {
	depth := 0
	for i := 0; ; i++ {
		b := text[i]
		switch {
		case b == '"':
			i += stringLength(text[i:]) - 1
		case b == '[' || b == '{':
			depth++
		case depth == 0 && (b == ']' || isSeparator(b)):
			return i
		case b == ']' || b == '}':
			depth--
		}
	}
}

// stringLength is that of the JSON string that text starts with, quotes included.
func stringLength(text []byte) int {
	for i := 1; ; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
}
