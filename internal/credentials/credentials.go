// Package credentials reads what a user gave as credentials for Pinot.
package credentials

import (
	"encoding/base64"
	"errors"
	"os"
	"strings"
)

// Authorization gives the value of an Authorization header from a file or, if none
// is named, from text, which may be empty. It never puts the secret into an error.
func Authorization(file, text string) (string, error) {
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		text = string(content)
	} else if text == "" {
		return "", nil
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if name, value, _ := strings.Cut(text, ":"); strings.EqualFold(name, "Authorization") {
		text = strings.TrimSpace(value)
	}
	scheme, _, spaced := strings.Cut(text, " ")
	switch {
	case strings.ContainsAny(text, "\r\n\x00"):
	case spaced && !strings.Contains(scheme, ":"):
		return text, nil
	case strings.Contains(text, ":"):
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)), nil
	}
	return "", errors.New(`credentials must be one line of UTF-8: user:password, or an Authorization value such as "Bearer ..."`)
}
