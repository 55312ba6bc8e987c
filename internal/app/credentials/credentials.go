// Package credentials reads what a user gave as credentials for Pinot or ZooKeeper.
package credentials

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Authorization gives the value of an Authorization header from a file or, if none
// is named, from text, which may be empty. It never puts the secret into an error.
func Authorization(file, text string) (string, error) {
	if file == "" && text == "" {
		return "", nil
	}
	text, err := read(file, text)
	if err != nil {
		return "", err
	}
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

// Login is Authorization for a service that takes user:password as it is.
func Login(file, text string) (string, error) {
	if file == "" && text == "" {
		return "", nil
	}
	text, err := read(file, text)
	if user, password, _ := strings.Cut(text, ":"); err == nil && (user == "" || password == "" || strings.ContainsAny(text, "\r\n\x00")) {
		return "", errors.New("credentials must be one line: user:password")
	}
	return text, err
}

func read(file, text string) (string, error) {
	if file != "" {
		content, err := os.ReadFile(file)
		if errors.Is(err, os.ErrNotExist) && strings.ContainsAny(file[len(filepath.VolumeName(file)):], ": ") {
			return "", errors.New("there is no such file; name a file that holds the credentials, not the credentials themselves")
		} else if err != nil {
			return "", err
		}
		text = decodeText(content)
	}
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), nil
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
