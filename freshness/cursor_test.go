package freshness

import (
	"errors"
	"fmt"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
)

// streamAt describes a stream whose config has one setting, if that is not empty.
func streamAt(setting string, consuming []string, sealed ...pinot.Segment) *Inventory {
	inv := &Inventory{Table: &pinot.Table{Settings: []pinot.TableSetting{{Half: pinot.Realtime, Path: setting}}}, Consuming: consuming}
	for _, s := range sealed {
		s.Type = pinot.Realtime
		inv.Sealed = append(inv.Sealed, Segment{Segment: s, Hash: hash(fmt.Sprint(s.Name, s.Rows))})
	}
	return inv
}

func TestGrowthSinceACursor(t *testing.T) {
	a, b := pinot.Segment{Name: "a", Rows: 9}, pinot.Segment{Name: "b", Rows: 8}
	last := streamAt("", []string{"b"}, a).cursor(Counts{"b": 5})
	const tail = `$docId < 0 OR $segmentName IN ('b') AND $docId >= 5`
	for name, c := range map[string]struct {
		now    *Inventory
		counts Counts
		want   string
		err    error
	}{
		"nothing new":          {now: streamAt("", []string{"b"}, a), counts: Counts{"b": 5}},
		"new records":          {now: streamAt("", []string{"b"}, a), counts: Counts{"b": 6}, want: tail},
		"a commit":             {now: streamAt("", []string{"c"}, a, b), want: tail},
		"a commit that sorts":  {now: streamAt("tableIndexConfig.sortedColumn", []string{"c"}, a, b), want: `$segmentName IN ('b')`},
		"one that compacts":    {now: streamAt("upsertConfig.enableCommitTimeCompaction", []string{"c"}, a, b), err: ErrRowsGone},
		"compaction since":     {now: streamAt("", []string{"c"}, a, pinot.Segment{Name: "b", Rows: 7, Refreshed: "1"}), err: ErrRowsGone},
		"a shorter commit":     {now: streamAt("", []string{"c"}, a, pinot.Segment{Name: "b", Rows: 4}), err: ErrRowsGone},
		"a replaced segment":   {now: streamAt("", []string{"b"}, pinot.Segment{Name: "a", Rows: 3}), counts: Counts{"b": 5}, err: ErrRowsGone},
		"a lost consuming one": {now: streamAt("", []string{"c"}, a), err: ErrRowsGone},
		"a replica behind":     {now: streamAt("", []string{"b"}, a), counts: Counts{"b": 4}, err: pinot.ErrUnsettled},
	} {
		growth, err := c.now.Since(last, c.now.cursor(c.counts))
		got := ""
		if err == nil && growth.Any() {
			got = growth.New().String()
		}
		if got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: the new rows are %q (%v), want %q (%v)", name, got, err, c.want, c.err)
		}
	}
}

func TestASegmentFromBeforeAnEditMayBeSortedAtItsCommit(t *testing.T) {
	b, c := pinot.Segment{Name: "b", Rows: 8}, pinot.Segment{Name: "c", Rows: 8}
	var last *catalog.Cursor
	advance := func(inv *Inventory, want string) {
		t.Helper()
		inv.Edit = pinot.EditPending
		now := inv.cursor(Counts{inv.Consuming[0]: 5})
		now.Outdated = inv.outdated(last, 1)
		if last != nil {
			growth, err := inv.Since(last.Tables[""], inv.cursor(nil))
			if got := growth.New().String(); err != nil || got != want {
				t.Errorf("the new rows are %q (%v), want %q", got, err, want)
			}
		}
		last = &catalog.Cursor{Meaning: 1, Tables: map[pinot.TableName]catalog.TableCursor{"": now}}
	}
	advance(streamAt("", []string{"b"}), "")
	advance(streamAt("", []string{"c"}, b), `$segmentName IN ('b')`)
	advance(streamAt("", []string{"d"}, b, c), `$docId < 0 OR $segmentName IN ('c') AND $docId >= 5`)
}

func TestKeepsAllSegments(t *testing.T) {
	for want, names := range map[bool][]string{
		true:  {"t__0__0__x", "t__0__1__x", "t__1__0__x"},
		false: {"t__0__0__x", "t__0__2__x", "t__1__0__x"},
	} {
		if got := streamAt("", names).KeepsAllSegments(); got != want {
			t.Errorf("%v: got %v", names, got)
		}
	}
}

func TestWhichCommitsKeepPositions(t *testing.T) {
	const open, next, other = "t__0__3__x", "t__0__4__x", "t__1__9__x"
	sealed := pinot.Segment{Name: open, Rows: 9}
	consistent := func(mode string) *Inventory {
		inv := streamAt("upsertConfig.consistencyMode", []string{next}, sealed)
		inv.Table.Settings[0].Value = mode
		return inv
	}
	for name, c := range map[string]struct {
		now      *Inventory
		outdated []string
		want     bool
	}{
		"no commit":                     {now: streamAt("tableIndexConfig.sortedColumn", []string{open, other}), want: true},
		"a plain commit":                {now: streamAt("", []string{next}, sealed), want: true},
		"one that sorts":                {now: streamAt("tableIndexConfig.sortedColumn", []string{next}, sealed)},
		"a pauseless one that sorts":    {now: streamAt("tableIndexConfig.sortedColumn", []string{open, next})},
		"one under an earlier config":   {now: streamAt("", []string{next}, sealed), outdated: []string{open}},
		"one that serves two copies":    {now: consistent(`"SNAPSHOT"`)},
		"one with no consistency, said": {now: consistent(`"NONE"`), want: true},
	} {
		if got := c.now.KeepsPositions([]string{open}, catalog.TableCursor{Outdated: c.outdated}); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
