package console

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"decant/internal/ddl/apply"
)

func saveFiles(t *testing.T, files map[string]string) (folder string) {
	folder = t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestAFolderGivesItsSQLFiles(t *testing.T) {
	folder := saveFiles(t, map[string]string{
		"b.sql": "two;\n\nthree", "a/deep/x.SQL": "one", "empty.sql": "-- nothing", "b.sql~": "backup", "notes.md": "text",
		".git/x.sql": "hidden", "._b.sql": "\x00",
	})
	if err := os.Symlink(saveFiles(t, map[string]string{"y.sql": "four"}), filepath.Join(folder, "linked")); err != nil {
		t.Fatal(err)
	}
	sources, err := readSources([]string{folder, "-"}, strings.NewReader("five"))
	var got []string
	for _, source := range sources {
		got = append(got, fmt.Sprint(filepath.Base(source.File), ":", source.Line, " ", source.SQL))
	}
	if want := []string{"x.SQL:1 one", "b.sql:1 two", "b.sql:3 three", "y.sql:1 four", "-:1 five"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestFilesAsTheyAreSavedGiveOneText(t *testing.T) {
	const clean = "-- Zürich\nCREATE VIEW v AS SELECT 'two\nlines: é' AS a\nFROM t;\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	want := []apply.Source{{SQL: "CREATE VIEW v AS SELECT 'two\nlines: é' AS a\nFROM t", File: "-", Line: 2}}
	for _, text := range []string{clean, windows, "\ufeff" + windows, wide, strings.ReplaceAll(clean, "\n", "\r"), clean + "\x1a"} {
		if got, err := readSources([]string{"-"}, strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for text, phrase := range map[string]string{"\n-- Z\xfcrich": "-: line 2 is not UTF-8", strings.Repeat(" ", apply.MaxBytes+1): "more than 16 MiB"} {
		if _, err := readSources([]string{"-"}, strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}
