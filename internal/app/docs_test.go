package app

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var regenerate = flag.Bool("regenerate", false, "rewrite the manual's table of flags")

func TestManualListsTheFlags(t *testing.T) {
	const page = "../../docs/flags.md"
	table := "<!-- flags -->\n| Flag | Default | Meaning |\n|---|---|---|\n"
	for _, f := range kong.Must(&Config{}).Model.Flags[1:] { // after --help
		table += fmt.Sprintf("| `--%s` | %s | %s |\n", f.Name, strings.ReplaceAll("`"+f.Default+"`", "``", ""), strings.ReplaceAll(f.Help, "*", `\*`))
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile(`(?s)(<!-- flags -->.*)<!-- end of flags -->`).FindSubmatch(text)[1]
	switch {
	case *regenerate:
		err = os.WriteFile(page, []byte(strings.Replace(string(text), string(listed), table, 1)), 0o644)
	case string(listed) != table:
		err = fmt.Errorf("%s is out of date; run go test ./internal/app -regenerate", page)
	}
	if err != nil {
		t.Fatal(err)
	}
}
