package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	declaredTest = regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	namedTest    = regexp.MustCompile("`(\\w+\\.)?(Test\\w+)`")
)

// declaredTests gives the module's tests, each as folder.Name.
func declaredTests(t *testing.T) map[string]bool {
	declared := map[string]bool{}
	must(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range declaredTest.FindAllSubmatch(source, -1) {
			declared[filepath.Base(filepath.Dir(path))+"."+string(match[1])] = true
		}
		return err
	}))
	return declared
}

func TestEachPromiseNamesATestThatExists(t *testing.T) {
	page, err := os.ReadFile("../CONTRIBUTING.md")
	must(t, err)
	declared, tables := declaredTests(t), strings.Split(string(page), "| Promise | Test |\n|---|---|\n")[1:]
	if len(tables) == 0 {
		t.Fatal("the page has no table of promises")
	}
	for _, table := range tables {
		rows, _, _ := strings.Cut(table, "\n\n")
		for row := range strings.Lines(rows) {
			named := namedTest.FindAllStringSubmatch(row, -1)
			if len(named) == 0 {
				t.Errorf("no test holds %s", row)
			}
			for _, match := range named {
				if match[1] == "" {
					match[1] = "e2e."
				}
				if !declared[match[1]+match[2]] {
					t.Errorf("%s%s does not exist", match[1], match[2])
				}
			}
		}
	}
}
