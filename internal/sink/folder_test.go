package sink

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"decant/catalog"
)

func allowFolder(t *testing.T) (*Targets, string) {
	targets, allowed := &Targets{}, filepath.Join(t.TempDir(), "allowed")
	must(t, os.Mkdir(allowed, 0o755))
	must(t, targets.AllowFolder(allowed))
	return targets, allowed
}

func openFolder(t *testing.T, targets *Targets, path string) *folder {
	to, err := targets.open(catalog.Sink{Path: path}, "v", nil)
	must(t, err)
	t.Cleanup(to.close)
	return to.(*folder)
}

func filesIn(t *testing.T, path string) (names []string) {
	must(t, fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func readTotals(t *testing.T, path string) map[group]int64 {
	type row struct {
		Day   int64 `parquet:"day,optional"`
		Kind  int64 `parquet:"kind,optional"`
		Total int64 `parquet:"total,optional"`
	}
	totals := map[group]int64{}
	for _, name := range filesIn(t, path) {
		if filepath.Ext(name) == ".parquet" {
			rows, err := parquet.ReadFile[row](filepath.Join(path, name))
			must(t, err)
			for _, r := range rows {
				totals[group{r.Day, r.Kind}] += r.Total
			}
		}
	}
	return totals
}

func TestFolder(t *testing.T) {
	targets, allowed := allowFolder(t)
	path, view := filepath.Join(allowed, "a", "b"), newFakeView(map[group]int64{{0, 0}: 1, {0, 1}: 2, {1, 0}: 3})
	f := view.follow(openFolder(t, targets, path))
	step := func(what string, wantRead ...int64) {
		t.Helper()
		must(t, f.round(t.Context()))
		if got, read := readTotals(t, path), view.takeReads(); !maps.Equal(got, view.totals) || !slices.Equal(read, wantRead) {
			t.Fatalf("after %s the folder holds %v, from days %v; want %v, from days %v", what, got, read, view.totals, wantRead)
		}
	}
	const day0 = "decant_bucket=19700101T000000Z/data.parquet"
	step("the snapshot", 1, 0)
	view.totals[group{1, 1}] = 4
	step("a change", 1)

	must(t, os.WriteFile(filepath.Join(path, draftPrefix+"left"), nil, 0o644))
	must(t, os.WriteFile(filepath.Join(path, "notes.txt"), nil, 0o644))
	f = view.follow(openFolder(t, targets, path))
	step("a crash")

	before := maps.Clone(view.totals)
	view.totals[group{0, 1}], view.broken = 5, 0
	if err := f.round(t.Context()); !errors.Is(err, errBroken) || !maps.Equal(readTotals(t, path), before) {
		t.Errorf("a read that broke off gives %v, and leaves %v", err, readTotals(t, path))
	}
	view.broken = -1
	step("a read that broke off", 0, 0)

	must(t, os.Truncate(filepath.Join(path, day0), 10))
	step("damage", 0)
	maps.DeleteFunc(view.totals, func(g group, _ int64) bool { return g.day == 1 })
	step("the end of a bucket")
	if got := filesIn(t, path); !slices.Equal(got, []string{day0, "notes.txt"}) {
		t.Errorf("the folder has %v", got)
	}
	must(t, os.RemoveAll(filepath.Join(allowed, "a")))
	step("the loss of the folder", 0)

	other := openFolder(t, targets, path)
	other.view = "other"
	wantError(t, newFakeView(nil).follow(other).round(t.Context()), "is not from view other")
	step("another view's sink")
}

func TestFolderStaysInside(t *testing.T) {
	targets, allowed := allowFolder(t)
	outside := allowed + "-not"
	must(t, os.Mkdir(outside, 0o755))
	must(t, os.Symlink(outside, filepath.Join(allowed, "link")))
	must(t, os.WriteFile(filepath.Join(allowed, "file"), nil, 0o644))
	for path, phrase := range map[string]string{
		outside:                          "not allowed",
		allowed + "/../allowed-not":      "not allowed",
		allowed + "/..":                  "not allowed",
		"allowed/out":                    "absolute",
		allowed + "/link":                "no link leads out",
		allowed + "/link/deeper/and/new": "no link leads out",
		allowed + "/file":                "not a folder",
	} {
		wantError(t, targets.check(catalog.Sink{Path: path}), phrase)
	}
	must(t, targets.check(catalog.Sink{Path: allowed}))
	must(t, targets.check(catalog.Sink{Path: allowed + "/new/..new"}))
	wantError(t, new(Targets).check(catalog.Sink{Path: allowed}), "--sink-folder")

	// Links that are made after the sink was.
	must(t, os.Mkdir(filepath.Join(allowed, "out"), 0o755))
	must(t, os.Symlink(outside, filepath.Join(allowed, "out", partitionOf(0))))
	for _, below := range []string{"link", "out"} {
		view := newFakeView(map[group]int64{{0, 0}: 1})
		if err := view.follow(openFolder(t, targets, filepath.Join(allowed, below))).round(t.Context()); err == nil {
			t.Errorf("the sink wrote to %s", below)
		}
	}
	if got := filesIn(t, outside); got != nil {
		t.Errorf("the sink wrote %v outside", got)
	}
}
