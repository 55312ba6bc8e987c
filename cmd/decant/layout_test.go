package main

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

// rowsOfLayout numbers the packages in the manual's table from the top.
func rowsOfLayout(t *testing.T) map[string]int {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Package | Job |")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]int{}
	for row, line := range strings.Split(table, "\n")[2:] {
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			rows["decant/"+name[1]] = row
		}
	}
	return rows
}

func TestImportsPointDownTheLayout(t *testing.T) {
	rows := rowsOfLayout(t)
	rowOf := func(pkg string) int {
		for folder := pkg; folder != "decant"; folder = path.Dir(folder) {
			if row, listed := rows[folder]; listed {
				return row
			}
		}
		t.Fatalf("docs/architecture.md has no row for %s", pkg)
		return 0
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "decant/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		packages := strings.Fields(line)
		for _, imported := range packages[1:] {
			if strings.HasPrefix(imported, "decant/") && rowOf(imported) < rowOf(packages[0]) {
				t.Errorf("%s imports %s, which stands above it", packages[0], imported)
			}
		}
	}
}
