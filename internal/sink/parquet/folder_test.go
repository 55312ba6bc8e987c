package parquet

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"decant/internal/sink/allow"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"

	"github.com/parquet-go/parquet-go"
)

var (
	must      = feedtest.Must
	wantError = feedtest.WantError
)

func allowFolder(t *testing.T) (allow.Folders, string) {
	var folders allow.Folders
	allowed := filepath.Join(t.TempDir(), "allowed")
	must(t, os.Mkdir(allowed, 0o755))
	must(t, folders.Add(allowed))
	return folders, allowed
}

func openFolder(t *testing.T, folders allow.Folders, path string) *folder {
	to := Open(folders, path, "v")
	t.Cleanup(to.Close)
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

func readTotals(t *testing.T, path string) map[feedtest.Group]int64 {
	type row struct {
		Day   int64 `parquet:"day,optional"`
		Kind  int64 `parquet:"kind,optional"`
		Total int64 `parquet:"total,optional"`
	}
	totals := map[feedtest.Group]int64{}
	for _, name := range filesIn(t, path) {
		if filepath.Ext(name) == ".parquet" {
			rows, err := parquet.ReadFile[row](filepath.Join(path, name))
			must(t, err)
			for _, r := range rows {
				totals[feedtest.Group{r.Day, r.Kind}] += r.Total
			}
		}
	}
	return totals
}

func TestFolder(t *testing.T) {
	targets, allowed := allowFolder(t)
	path, view := filepath.Join(allowed, "a", "b"), feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {0, 1}: 2, {1, 0}: 3})
	f := view.Follow(openFolder(t, targets, path))
	step := func(what string, wantRead ...int64) {
		t.Helper()
		must(t, f.Round(t.Context()))
		if got, read := readTotals(t, path), view.TakeReads(); !maps.Equal(got, view.Totals) || !slices.Equal(read, wantRead) {
			t.Fatalf("after %s the folder holds %v, from days %v; want %v, from days %v", what, got, read, view.Totals, wantRead)
		}
	}
	const day0 = "decant_bucket=19700101T000000Z/data.parquet"
	step("the snapshot", 1, 0)
	view.Totals[feedtest.Group{1, 1}] = 4
	step("a change", 1)

	must(t, os.WriteFile(filepath.Join(path, draftPrefix+"left"), nil, 0o644))
	must(t, os.WriteFile(filepath.Join(path, "notes.txt"), nil, 0o644))
	f = view.Follow(openFolder(t, targets, path))
	step("a crash")

	before := maps.Clone(view.Totals)
	view.Totals[feedtest.Group{0, 1}], view.Broken = 5, 0
	if err := f.Round(t.Context()); !errors.Is(err, feedtest.ErrBroken) || !maps.Equal(readTotals(t, path), before) {
		t.Errorf("a read that broke off gives %v, and leaves %v", err, readTotals(t, path))
	}
	view.Broken = -1
	step("a read that broke off", 0, 0)

	must(t, os.Truncate(filepath.Join(path, day0), 10))
	step("damage", 0)
	maps.DeleteFunc(view.Totals, func(g feedtest.Group, _ int64) bool { return g[0] == 1 })
	step("the end of a bucket")
	if got := filesIn(t, path); !slices.Equal(got, []string{day0, "notes.txt"}) {
		t.Errorf("the folder has %v", got)
	}
	must(t, os.RemoveAll(filepath.Join(allowed, "a")))
	step("the loss of the folder", 0)

	other := openFolder(t, targets, path)
	other.view = "other"
	wantError(t, feedtest.NewView(nil).Follow(other).Round(t.Context()), "is not from other")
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
		wantError(t, targets.Check(path), phrase)
	}
	must(t, targets.Check(allowed))
	must(t, targets.Check(allowed+"/new/..new"))
	wantError(t, allow.Folders{}.Check(allowed), "--sink-folder")

	// Links that are made after the sink was.
	must(t, os.Mkdir(filepath.Join(allowed, "out"), 0o755))
	must(t, os.Symlink(outside, filepath.Join(allowed, "out", partitionOf(feed.LabelAt(0)))))
	for _, below := range []string{"link", "out"} {
		view := feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1})
		if err := view.Follow(openFolder(t, targets, filepath.Join(allowed, below))).Round(t.Context()); err == nil {
			t.Errorf("the sink wrote to %s", below)
		}
	}
	if got := filesIn(t, outside); got != nil {
		t.Errorf("the sink wrote %v outside", got)
	}
}
