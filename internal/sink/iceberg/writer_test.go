package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"pgregory.net/rapid"

	"decant/catalog"
	"decant/internal/local/locallake"
	"decant/internal/pinot"
	"decant/internal/sink/feed"
	"decant/internal/sink/feed/feedtest"
	"decant/internal/timerange"
)

func threeSegments() *fakeTable {
	return newFakeTable(map[string][]record{"a": {{1, 1, 0}, {2, 1, 1}}, "b": {{3, 1, 1}, {4, 1, 1}}, "c": {{5, 1, 2}}})
}

func TestAChangeRewritesOnlyWhatItTouches(t *testing.T) {
	source := threeSegments()
	place := newFolder(t)
	w := source.writer(t, place)
	step := func(what string, wantFiles int, wantReads ...string) {
		t.Helper()
		source.reads = nil
		before := len(dataFilesIn(t, place))
		expect(t, w, what, source.rows())
		if files := len(dataFilesIn(t, place)) - before; files != wantFiles || !slices.Equal(source.reads, wantReads) {
			t.Errorf("%s wrote %d files from the segments %v, want %d from %v", what, files, source.reads, wantFiles, wantReads)
		}
	}
	step("the load", 3, "a", "b", "c")
	step("no change", 0)
	source.segments["c"][0].n++
	step("an update", 1, "c")
	source.segments["b"] = source.segments["b"][:1]
	step("a delete in a file that two segments share", 2, "b")
	w = source.writer(t, place)
	step("a restart", 0)
	delete(source.segments, "a")
	step("the end of a segment", 0)
	clear(source.segments)
	step("the end of all", 0)
	if snapshots := len(openTable(t, w).Metadata().Snapshots()); snapshots != 5 {
		t.Errorf("five changes made %d snapshots", snapshots)
	}
}

func TestEverySnapshotIsOneListing(t *testing.T) {
	parent := newFolder(t).Folder
	rapid.Check(t, func(t *rapid.T) {
		place := locallake.Place{Folder: parent + string(catalog.NewID())}
		source := newFakeTable(map[string][]record{})
		writers := []*Writer{source.writer(t, place), source.writer(t, place)}
		anyWriter := rapid.IntRange(0, 1)
		anySegment := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f", "g"})
		anyRecord := rapid.Custom(func(t *rapid.T) record {
			return record{rapid.Int64Range(0, 2).Draw(t, "id"), 0, rapid.Int64Range(0, 1).Draw(t, "day")}
		})
		set := func(t *rapid.T) {
			source.segments[anySegment.Draw(t, "segment")] = rapid.SliceOfN(anyRecord, 0, 2).Draw(t, "records")
		}
		expect(t, writers[0], "the start", nil)
		committed := ""
		round := func(t *rapid.T) {
			w := writers[anyWriter.Draw(t, "writer")]
			err := w.Round(context.Background())
			if err == nil {
				committed = locallake.Lines(source.rows())
			}
			if got := scan(t, w); got != committed || err != nil && !errors.Is(err, feedtest.ErrBroken) {
				t.Fatalf("a round gives %v, and leaves\n%s\nwant\n%s", err, got, committed)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": set, "set more": set, "round": round,
			"drop":    func(t *rapid.T) { delete(source.segments, anySegment.Draw(t, "segment")) },
			"consume": func(t *rapid.T) { source.consuming = anySegment.Draw(t, "segment") },
			"break":   func(t *rapid.T) { source.broken = anySegment.Draw(t, "segment") },
			"crash":   func(t *rapid.T) { writers[anyWriter.Draw(t, "writer")] = source.writer(t, place) },
		})
		source.broken = ""
		expect(t, writers[0], "the last round", source.rows())
	})
}

func TestWhatWasStagedIsNotReadAgain(t *testing.T) {
	source := threeSegments()
	source.consuming = "a" // and so in a batch of its own
	source.broken = "c"
	w := source.writer(t, newFolder(t))
	wantError(t, w.Round(t.Context()), "bucket c.0: a server is down")
	if _, caughtUp := w.Progress(); caughtUp || scan(t, w) != "" {
		t.Error("a part of the load was committed")
	}
	source.broken = ""
	source.reads = nil
	expect(t, w, "the second try", source.rows())
	if !slices.Equal(source.reads, []string{"b", "c"}) {
		t.Errorf("it read %v", source.reads)
	}
}

func TestAnInstanceThatWasOvertakenCommitsNothing(t *testing.T) {
	source := threeSegments()
	place := newFolder(t)
	quick := source.writer(t, place)
	expect(t, quick, "the load", source.rows())
	source.segments["d"] = []record{{6, 1, 2}}
	slow := writerFor(t, place, func(ctx context.Context) (*feed.Listing, error) {
		old, err := source.list(ctx)
		source.segments["d"] = []record{{6, 2, 2}}
		expect(t, quick, "the later listing", source.rows())
		return old, err
	}, time.Now)
	if err := slow.Round(t.Context()); !errors.Is(err, table.ErrCommitFailed) || scan(t, quick) != locallake.Lines(source.rows()) {
		t.Errorf("the older listing gives %v, and leaves\n%s", err, scan(t, quick))
	}
}

func TestSomeoneElsesWorkIsLeftAlone(t *testing.T) {
	source := threeSegments()
	place := newFolder(t)
	w := source.writer(t, place)
	expect(t, w, "the load", source.rows())

	other := source.writer(t, place)
	other.config.Name = "other"
	wantError(t, other.Round(t.Context()), "is not from other")

	namesake := source.writer(t, place)
	namesake.config.Sink.ID = "another"
	namesake.config.Origin = "table t of cluster staging"
	wantError(t, namesake.Round(t.Context()), "not of table t of cluster staging")
	namesake.config.Origin = w.config.Origin
	expect(t, namesake, "a sink that was made again", source.rows())

	ours := openTable(t, w).CurrentSnapshot().SnapshotID
	_, err := openTable(t, w).Delete(t.Context(), ice.EqualTo(ice.Reference("id"), int64(5)), nil)
	must(t, err)
	theirs := scan(t, w)
	source.segments["a"][0].n++
	wantError(t, w.Round(t.Context()), "someone else has committed")
	if scan(t, w) != theirs {
		t.Error("their commit was overwritten")
	}

	transaction := openTable(t, w).NewTransaction()
	must(t, transaction.RollbackToSnapshot(ours))
	must(t, transaction.SetProperties(ice.Properties{"comment": "theirs"}))
	_, err = transaction.Commit(t.Context())
	must(t, err)
	expect(t, w, "a rollback", source.rows())
	if openTable(t, w).Properties()["comment"] != "theirs" {
		t.Error("their property was lost")
	}

	must(t, os.WriteFile(filepath.Join(place.Folder, "metadata", "00009-a.metadata.json"), nil, 0o644))
	wantError(t, w.Round(t.Context()), "someone else has written")
}

func TestWhatRetentionDropsStays(t *testing.T) {
	source := threeSegments()
	source.segments["recent"] = []record{{9, 1, 100}}
	source.now = feedtest.StartOf(101).Time()
	source.retention = pinot.Retention{pinot.Offline: 10 * timerange.Day}
	place := newFolder(t)
	w := source.writer(t, place)
	expect(t, w, "the load", source.rows())

	history := newFakeTable(maps.Clone(source.segments))
	delete(source.segments, "a")
	delete(source.segments, "recent")
	delete(history.segments, "recent")
	expect(t, w, "one segment expired and one was deleted", history.rows())

	source.retention = nil
	source.segments["b"][0].n++
	w = source.writer(t, place)
	expect(t, w, "a restart with no retention, and an update in a file that holds history", history.rows())

	source.segments["a"] = []record{{1, 7, 0}}
	expect(t, w, "the segment was uploaded again", source.rows())
}

func TestAViewsOwnRetentionLeavesItsRowsInTheLake(t *testing.T) {
	view := feedtest.NewView(map[feedtest.Group]int64{{0, 0}: 1, {1, 0}: 2, {2, 0}: 3})
	w := writerFor(t, newFolder(t), func(ctx context.Context) (*feed.Listing, error) {
		list, err := view.List(ctx)
		list.Origin.Horizon = feedtest.StartOf(1)
		return list, err
	}, view.Clock)
	must(t, w.Round(t.Context()))
	view.Totals = map[feedtest.Group]int64{{2, 0}: 3}
	expect(t, w, "one bucket expired and one was deleted", []map[string]any{{"day": 0, "kind": 0, "total": 1}, {"day": 2, "kind": 0, "total": 3}})
}

func TestFilesManifestsAndSnapshotsStayFew(t *testing.T) {
	source := newFakeTable(map[string][]record{})
	place := newFolder(t)
	w := source.writer(t, place)
	expect(t, w, "the start", nil)
	transaction := openTable(t, w).NewTransaction()
	must(t, transaction.SetProperties(ice.Properties{table.MaxSnapshotAgeMsKey: "0", table.MetadataPreviousVersionsMaxKey: "2"}))
	_, err := transaction.Commit(t.Context())
	must(t, err)

	const days = mostManifests + 8
	for i := range int64(days) {
		source.segments[fmt.Sprint("s", i)] = []record{{i, 1, 0}, {i, 1, 1 + i}}
		must(t, w.Round(t.Context()))
	}
	expect(t, w, "many small changes", source.rows())
	found := openTable(t, w)
	files, err := found.FS(t.Context())
	must(t, err)
	manifests, err := found.CurrentSnapshot().Manifests(files)
	must(t, err)
	if len(w.committed) > days+mostSmallFiles || len(manifests) > mostManifests+2 || len(found.Metadata().Snapshots()) > 2*leastSnapshots {
		t.Errorf("the table has %d files, %d manifests and %d snapshots", len(w.committed), len(manifests), len(found.Metadata().Snapshots()))
	}
	stored := len(dataFilesIn(t, place))
	if stored > days+3*mostSmallFiles {
		t.Errorf("the folder has %d data files", stored)
	}

	orphan := filepath.Join(place.Folder, (&lake{table: found}).dataPrefix()+"orphan.parquet")
	theirs := filepath.Join(place.Folder, "data", "theirs.parquet")
	must(t, errors.Join(os.WriteFile(orphan, nil, 0o644), os.WriteFile(theirs, nil, 0o644)))
	for wait, wantGone := range []bool{false, true} {
		source.now = source.now.Add(sweepInterval + time.Duration(wait)*orphanAge)
		expect(t, w, "a sweep", source.rows())
		_, orphanErr := os.Stat(orphan)
		_, theirsErr := os.Stat(theirs)
		if (orphanErr != nil) != wantGone || theirsErr != nil {
			t.Errorf("after sweep %d the orphan gives %v, and their file %v", wait, orphanErr, theirsErr)
		}
	}
	wantRows(t, "in the end", locallake.Read(t, place)[0], source.rows())
}

func TestAHintThatIsBehindIsMended(t *testing.T) {
	source := threeSegments()
	place := newFolder(t)
	w := source.writer(t, place)
	must(t, w.Round(t.Context()))
	hint := filepath.Join(place.Folder, hintFile)
	must(t, os.WriteFile(hint, []byte("1"), 0o644))
	must(t, w.Round(t.Context()))
	if text, _ := os.ReadFile(hint); string(text) != "2" {
		t.Errorf("the hint is %q", text)
	}
	must(t, os.RemoveAll(place.Folder))
	expect(t, w, "the loss of the folder", source.rows())
}
