package sql

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// FuzzParse checks that no text crashes the parser, and that whatever parses prints faithfully.
func FuzzParse(f *testing.F) {
	for _, seed := range caseInputs(f) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := ParseExpr(text); err == nil {
			checkExprReparses(t, e)
		}
		script, err := parseBasic(text)
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.Line < 1 || e.Column < 1 || e.Message == "" {
				t.Fatalf("malformed error %#v", err)
			}
			return
		}
		if _, query := script.Statement.(*Select); query == script.Kind.Own {
			t.Fatalf("Own is %v for a %T", query, script.Statement)
		}
		checkReparses(t, script.Statement)
	})
}

// FuzzParseFull is the same for the queries that are not basic, and for what reads any text.
func FuzzParseFull(f *testing.F) {
	for _, seed := range caseInputs(f) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Blanked(text), Queries(text)
		script, err := Parse(text)
		if err != nil || script.Query() == nil {
			return
		}
		checkReparsesFully(t, script)
		if query := script.Query(); !reflect.DeepEqual(Walk(query, Visitor{}), query) {
			t.Fatalf("a walk changes %q to %q", query, Walk(query, Visitor{}))
		}
	})
}

// caseInputs returns the lines of input of the case files.
func caseInputs(f *testing.F) []string {
	paths, _ := filepath.Glob("testdata/*") // only a malformed pattern fails
	var inputs []string
	for _, path := range paths {
		if filepath.Base(path) == "fuzz" {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for block := range strings.SplitSeq(string(content), "\n\n") {
			if input, _, found := strings.Cut(block, "\n----"); found {
				inputs = append(inputs, strings.Split(input, "\n")[1:]...)
			}
		}
	}
	if len(inputs) < 300 {
		f.Fatalf("found only %d seeds", len(inputs))
	}
	return inputs
}
