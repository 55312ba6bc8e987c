package credentials

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAuthorization(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "",
		"\ufeffann:a b\r\n":           "Basic YW5uOmEgYg==",
		"Bearer a:b":                  "Bearer a:b",
		"authorization: Basic YW5u\n": "Basic YW5u",
	} {
		if got, err := Authorization("", text); err != nil || got != want {
			t.Errorf("%q: got %q (%v), want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"hunter2", "ann:hunter2\nbob:x"} {
		if _, err := Authorization("", text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestFileComesFirst(t *testing.T) {
	file := filepath.Join(t.TempDir(), "login")
	if got, err := Authorization(file, "Bearer text"); err == nil {
		t.Errorf("a missing file gave %q", got)
	}
	if err := os.WriteFile(file, []byte("Bearer file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Authorization(file, "Bearer text"); err != nil || got != "Bearer file" {
		t.Errorf("got %q (%v)", got, err)
	}
}
