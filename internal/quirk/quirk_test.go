package quirk

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestHas(t *testing.T) {
	early := Quirk{engine: multiStage, before: Release{1, 2}}
	bounded := Quirk{since: Release{0, 12}, before: Release{1, 10}}
	for _, test := range []struct {
		quirk   Quirk
		profile Profile
		want    bool
	}{
		{early, ProfileOf(Release{0, 11}, true), true},
		{early, ProfileOf(Release{0, 11}, false), false},
		{early, ProfileOf(Release{1, 2}, true), false},
		{bounded, ProfileOf(Release{0, 11}, false), false},
		{bounded, ProfileOf(Release{0, 12}, false), true},
		{bounded, ProfileOf(Release{1, 9}, true), true},
		{bounded, ProfileOf(Release{2, 0}, true), false},
		{Quirk{engine: singleStage}, Profile{}, true},
		{Quirk{engine: singleStage}, ProfileOf(Release{9, 9}, true), false},
	} {
		if got := test.profile.Has(test.quirk); got != test.want {
			t.Errorf("%+v has %+v: got %t", test.profile, test.quirk, got)
		}
	}
}

// eachSelector visits every x.y in the product's code outside this package.
func eachSelector(t *testing.T, visit func(at token.Position, selector *ast.SelectorExpr)) {
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		isProduct := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
		if err != nil || !isProduct || filepath.Base(filepath.Dir(path)) == "quirk" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				visit(files.Position(selector.Pos()), selector)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheTableComparesReleases(t *testing.T) {
	eachSelector(t, func(at token.Position, selector *ast.SelectorExpr) {
		if name := selector.Sel.Name; name == "AtLeast" || name == "Major" || name == "Minor" {
			t.Errorf("%v looks at a release's number; add an entry to internal/quirk, and ask for it by name", at)
		}
	})
}

func TestEveryQuirkHasEvidenceAndAUse(t *testing.T) {
	used := map[string]bool{}
	eachSelector(t, func(_ token.Position, selector *ast.SelectorExpr) {
		if from, ok := selector.X.(*ast.Ident); ok && from.Name == "quirk" {
			used[selector.Sel.Name] = true
		}
	})
	table, err := parser.ParseFile(token.NewFileSet(), "table.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	namesRelease := regexp.MustCompile(`\d\.\d+\.\d`)
	for node := range ast.Preorder(table) {
		entry, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		name := entry.Names[0].Name
		fields := entry.Values[0].(*ast.CompositeLit).Elts
		seen, _ := fields[len(fields)-1].(*ast.KeyValueExpr).Value.(*ast.BasicLit)
		if entry.Doc == nil || seen == nil || !namesRelease.MatchString(seen.Value) {
			t.Errorf("%s must say what Pinot does, and end with the release on which that was seen", name)
		}
		if !used[name] {
			t.Errorf("nothing asks for %s", name)
		}
	}
}
