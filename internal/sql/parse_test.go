package sql

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
)

// TestCases runs the files in testdata; -rewrite regenerates their output. The commands are:
//
//	parse   the input is one request; show how it prints
//	accept  the same, but show nothing if it prints as it was typed
//	each    parse each line; with the argument "escaped", as the inside of a Go string
//	tree    each line is an expression; show its tree and how it prints
//	full    parse each line as any query, basic or not, and show how it prints
//	traits  each line is a query; show what it reads
//	period  each line is a period
func TestCases(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, runCase)
	})
}

func runCase(t *testing.T, d *datadriven.TestData) string {
	switch d.Cmd {
	case "parse":
		return showScript(t, d.Input)
	case "accept":
		squeeze := strings.NewReplacer(" ", "", ";", "").Replace
		if shown := showScript(t, d.Input); squeeze(shown) != squeeze(d.Input) {
			return shown
		}
		return ""
	}
	show := map[string]func(*testing.T, string) string{"each": showScript, "tree": showTree, "period": showPeriod, "full": showFull, "traits": showTraits}[d.Cmd]
	if show == nil {
		d.Fatalf(t, "unknown command %s", d.Cmd)
	}
	var out strings.Builder
	for line := range strings.SplitSeq(d.Input, "\n") {
		shown := strings.TrimSpace(show(t, caseText(t, d, line)))
		fmt.Fprintf(&out, "%s\n    %s\n", line, strings.ReplaceAll(shown, "\n", "\n    "))
	}
	return out.String()
}

func caseText(t *testing.T, d *datadriven.TestData, line string) string {
	if !d.HasArg("escaped") {
		return line
	}
	text, err := strconv.Unquote(`"` + line + `"`)
	if err != nil {
		d.Fatalf(t, "%s: %v", line, err)
	}
	return text
}

// parseBasic takes the first thing that is not basic in one of Pinot's queries for an error.
func parseBasic(text string) (*Script, error) {
	if _, p := parseScript(text, false); !p.kind.Own && p.notBasic != nil {
		return nil, p.report(p.notBasic)
	}
	return Parse(text)
}

func showScript(t *testing.T, text string) string {
	script, err := parseBasic(text)
	if err != nil {
		return showError(t, err)
	}
	checkReparses(t, script.Statement)
	shown := script.Statement.String()
	if script.NotBasic != nil {
		shown += "\nnot basic: " + script.NotBasic.Error()
	}
	for _, option := range script.Options {
		shown += fmt.Sprintf("\noption %s: %s", option.Name, option.Value)
	}
	return shown
}

func showError(t *testing.T, err error) string {
	parseError, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got a %T, want an *Error", err)
	}
	if parseError.Kind.Own {
		return "own error " + err.Error()
	}
	return "error " + err.Error()
}

func showTree(t *testing.T, text string) string {
	e, err := ParseExpr(text)
	if err != nil {
		return showError(t, err)
	}
	checkExprReparses(t, e)
	if _, ok := e.(*Operation); !ok {
		return e.String()
	}
	return prefixForm(e) + "\n" + e.String()
}

func prefixForm(e Expr) string {
	operation, ok := e.(*Operation)
	if !ok {
		return e.String()
	}
	parts := []string{string(operation.Op)}
	for _, arg := range operation.Args {
		parts = append(parts, prefixForm(arg))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func showFull(t *testing.T, text string) string {
	script, err := Parse(text)
	if err != nil {
		return showError(t, err)
	}
	checkReparsesFully(t, script)
	if script.NotBasic == nil {
		return "basic: " + script.String()
	}
	if script.String() == text {
		return "the same"
	}
	return script.String()
}

func showTraits(t *testing.T, text string) string {
	definition, err := ParseDefinition(text)
	if err != nil {
		return showError(t, err)
	}
	query, traits := definition.Query, TraitsOf(definition.Query)
	if traits.Hidden != nil {
		return "error " + traits.Hidden.Error()
	}
	var tables, from []string
	for _, mention := range traits.Tables {
		tables = append(tables, mention.Table.String())
	}
	for _, relation := range query.Relations() {
		from = append(from, cmp.Or(relation.Name().Text, "(...)")+when(relation.Optional, "?"))
	}
	return fmt.Sprint("reads ", tables) + when(traits.Lookups != nil, fmt.Sprint(" and looks up ", traits.Lookups)) +
		when(traits.Unsteady != "", "; unsteady: "+traits.Unsteady) + when(traits.Recased != nil, fmt.Sprint("; recased: ", traits.Recased)) +
		when(from != nil, fmt.Sprint("; from ", from)) + when(query.Windowed(), "; windowed")
}

func showPeriod(_ *testing.T, text string) string {
	period, err := ParsePeriod(text)
	if err != nil {
		return err.Error()
	}
	return period.String() + " " + FormatPeriod(period)
}

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func checkReparses(t failer, statement Statement) {
	t.Helper()
	script, err := Parse(statement.String())
	if err != nil {
		t.Fatalf("%q does not parse: %v", statement, err)
	}
	if !reflect.DeepEqual(script.Statement, statement) || len(script.Options) > 0 {
		t.Fatalf("%q parses to another tree: %q with options %v", statement, script.Statement, script.Options)
	}
}

func checkReparsesFully(t failer, script *Script) {
	t.Helper()
	again, err := Parse(script.String())
	if err != nil {
		t.Fatalf("%q does not parse: %v", script, err)
	}
	if !reflect.DeepEqual(again.Statement, script.Statement) || !slices.Equal(again.Options, script.Options) {
		t.Fatalf("%q parses to another tree: %q", script, again)
	}
}

func checkExprReparses(t failer, e Expr) {
	t.Helper()
	again, err := ParseExpr(e.String())
	if err != nil {
		t.Fatalf("%q does not parse: %v", e, err)
	}
	if !reflect.DeepEqual(again, e) {
		t.Fatalf("%q parses to %s, want %s", e, prefixForm(again), prefixForm(e))
	}
}
