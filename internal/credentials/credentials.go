// Package credentials reads what a user gave as credentials for Pinot.
package credentials

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Authorization gives the value of an Authorization header from a file or, if none
// is named, from text, which may be empty. It never puts the secret into an error.
func Authorization(file, text string) (string, error) {
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		text = decodeText(content)
	} else if text == "" {
		return "", nil
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if name, value, _ := strings.Cut(text, ":"); strings.EqualFold(name, "Authorization") {
		text = strings.TrimSpace(value)
	}
	scheme, _, spaced := strings.Cut(text, " ")
	switch {
	case strings.ContainsAny(text, "\r\n\x00") || !utf8.ValidString(text) || strings.IndexAny(text, `"'`) == 0:
	case spaced && !strings.Contains(scheme, ":"):
		return text, nil
	case strings.Contains(text, ":"):
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)), nil
	}
	return "", errors.New(`credentials must be one line of UTF-8, without quotes: user:password, or an Authorization value such as "Bearer ..."`)
}

// decodeText also reads UTF-16, which is what Windows PowerShell writes.
func decodeText(content []byte) string {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if units := make([]uint16, len(content)/2); bytes.HasPrefix(content, []byte(mark)) {
			_, _ = binary.Decode(content, order, units) // it is long enough
			return string(utf16.Decode(units))
		}
	}
	return string(content)
}
