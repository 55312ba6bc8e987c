// Package credentials reads what a user gave as credentials for Pinot, ZooKeeper, an Iceberg catalog or S3.
package credentials

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"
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

// OAuth is Authorization for a service that takes a client's id:secret, or "Bearer " and a token.
func OAuth(file, text string) (string, error) {
	header, err := Authorization(file, text)
	if header == "" {
		return "", err
	}
	scheme, value, _ := strings.Cut(header, " ")
	if strings.EqualFold(scheme, "Bearer") {
		return "Bearer " + strings.TrimSpace(value), nil
	}
	client, err := base64.StdEncoding.DecodeString(value)
	if err != nil || !strings.EqualFold(scheme, "Basic") || strings.ContainsAny(string(client), " \t\u00a0") {
		return "", errors.New(`credentials must be one line: a client's id:secret with no spaces, or "Bearer " and a token`)
	}
	return string(client), nil
}

// Keys are for S3.
type Keys struct{ ID, Secret, SessionToken string }

// keysForm takes printable ASCII but for spaces, quotes and colons, which no store puts in a key.
var keysForm = regexp.MustCompile(`^([!#-&(-9;-~]+):([!#-&(-9;-~]+)(?::([!#-&(-9;-~]*))?$`)

// ReadKeys reads id:secret or id:secret:token from a file or, if none is named, from text.
func ReadKeys(file, text string) (Keys, error) {
	text, err := read(file, text)
	if err != nil {
		return Keys{}, err
	}
	match := keysForm.FindStringSubmatch(text)
	if match == nil {
		return Keys{}, errors.New("the keys must be one line, without quotes or spaces: key-id:secret-key, or key-id:secret-key:session-token")
	}
	return Keys{ID: match[1], Secret: match[2], SessionToken: match[3]}, nil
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
