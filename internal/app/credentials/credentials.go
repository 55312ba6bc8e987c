// Package credentials reads what a user gave as credentials for Pinot or ZooKeeper.
package credentials

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	name, value, _ := strings.Cut(text, ":")
	if strings.EqualFold(name, "Authorization") {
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
	if err != nil {
		return "", err
	}
	user, password, _ := strings.Cut(text, ":")
	if user == "" || password == "" || strings.ContainsAny(text, "\r\n\x00") {
		return "", errors.New("credentials must be one line: user:password")
	}
	return text, nil
}

func read(file, text string) (string, error) {
	if file != "" {
		content, err := os.ReadFile(file)
		looksLikeSecret := strings.ContainsAny(file[len(filepath.VolumeName(file)):], ": ")
		if errors.Is(err, os.ErrNotExist) && looksLikeSecret {
			return "", errors.New("there is no such file; name a file that holds the credentials, not the credentials themselves")
		}
		if err != nil {
			return "", err
		}
		text = string(content)
	}
	// Windows PowerShell writes UTF-16, with a byte order mark.
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	return strings.TrimSpace(text), err
}
