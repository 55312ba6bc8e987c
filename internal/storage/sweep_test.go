package storage

import (
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newStore has a catalog with a view "lower", and a view "upper" that is stacked on it.
func newStore(t *testing.T) *Store {
	file, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	views := catalog.New(file)
	must(t, views.Create(t.Context(), &catalog.View{ID: "lower", Name: "lower", Base: "events", WholeInputs: []pinot.TableName{"events"}}))
	must(t, views.Create(t.Context(), &catalog.View{ID: "upper", Name: "upper", Base: "events", WholeInputs: []pinot.TableName{"lower"}}))
	return New(Config{Catalog: views, Grace: time.Minute, Now: time.Now, Log: slog.New(slog.DiscardHandler)})
}

func TestPartsOfAnEditionAreNotSpare(t *testing.T) {
	ctx := t.Context()
	views := newStore(t).catalog
	lease, err := views.Acquire(ctx, "lower", time.Now(), 0)
	must(t, err)
	bucket := func(part string) *catalog.Bucket {
		return &catalog.Bucket{ID: catalog.NewID(), Range: timerange.Always, Parts: []catalog.Part{{Name: part}}}
	}
	expect := func(want ...string) {
		t.Helper()
		got := unnamed(views.Snapshot().View("lower"), []string{"old", "extra", "new"})
		if !slices.Equal(got, want) {
			t.Errorf("the spare parts are %v, want %v", got, want)
		}
	}
	must(t, lease.Publish(ctx, bucket("old")))
	must(t, lease.RecordPass(ctx, 1, catalog.Intake{}, []*catalog.Bucket{bucket("extra")}, nil))
	must(t, lease.Publish(ctx, bucket("new")))
	expect()
	must(t, lease.RecordPass(ctx, 2, catalog.Intake{}, nil, nil))
	expect("old", "extra")
}

func TestPartsStayWhileAStackedViewIsBuilt(t *testing.T) {
	ctx := t.Context()
	store := newStore(t)
	sweeper := store.NewSweeper("lower")
	replaced := sweeper.swept
	sweeper.unused.renew([]string{"old"}, replaced)
	expect := func(after time.Duration, want ...string) {
		t.Helper()
		sweeper.swept = replaced.Add(after)
		got := sweeper.expired(ctx)
		if !slices.Equal(got, want) {
			t.Errorf("after %v the parts to delete are %v, want %v", after, got, want)
		}
	}
	expect(store.grace - time.Second)
	lease, err := store.catalog.Acquire(ctx, "upper", replaced, 0)
	must(t, err)
	expect(store.grace)
	must(t, lease.Renew(ctx))
	expect(2 * store.grace)
	expect(longestPass, "old")
	lease.Release(ctx)
	expect(store.grace, "old")
}

func TestPartsGoThoughAReaderIsBusyAtEverySweep(t *testing.T) {
	for name, begin := range map[string]func(*catalog.Catalog) error{
		"a stacked view": func(views *catalog.Catalog) error {
			_, err := views.Acquire(t.Context(), "upper", time.Now(), 0)
			return err
		},
		"a sink": func(views *catalog.Catalog) error { return views.BeginRead(t.Context(), "sink") },
	} {
		store := newStore(t)
		must(t, store.catalog.Alter(t.Context(), "lower", func(view *catalog.View) error {
			view.Sinks = []catalog.Sink{{ID: "sink", Name: "sink"}}
			return nil
		}))
		sweeper := store.NewSweeper("lower")
		sweeper.unused.renew([]string{"old"}, sweeper.swept)
		expect := func(want ...string) {
			t.Helper()
			sweeper.swept = sweeper.swept.Add(store.grace)
			if got := sweeper.expired(t.Context()); !slices.Equal(got, want) {
				t.Errorf("with %s the parts to delete are %v, want %v", name, got, want)
			}
		}
		must(t, begin(store.catalog))
		expect()
		sweeper.unused.renew([]string{"old", "recent"}, sweeper.swept)
		expect()
		sweeper.unused.renew([]string{"old", "recent", "being read"}, sweeper.swept)
		must(t, begin(store.catalog))
		expect("old", "recent")
		expect("old", "recent")
	}
}

func TestHistoryIsNotDeletedForLackOfAServer(t *testing.T) {
	store := newStore(t)
	sweeper := store.NewSweeper("lower")
	bucket := func(day timerange.Instant, part catalog.Part, retained bool) *catalog.Bucket {
		length := timerange.Instant(timerange.Day)
		return &catalog.Bucket{Range: timerange.Range{Start: day * length, End: (day + 1) * length}, Parts: []catalog.Part{part}, Retained: retained}
	}
	shared := catalog.Place{Segment: "shared"}
	view := &catalog.Entry{View: &catalog.View{Policy: catalog.Policy{Retention: 1000 * 24 * time.Hour}}, Buckets: []*catalog.Bucket{
		bucket(1, catalog.Part{Name: "history"}, true),
		bucket(2, catalog.Part{Name: "shared#0", Shared: shared}, true),
		bucket(3, catalog.Part{Name: "shared#1", Shared: shared}, false),
		bucket(4, catalog.Part{Name: "young"}, false),
	}}
	expect := func(want ...string) {
		t.Helper()
		got := sweeper.findBroken(view, []string{"history", "shared", "young"})
		if !slices.Equal(got, want) {
			t.Errorf("the segments to delete are %v, want %v", got, want)
		}
	}
	expect()
	sweeper.swept = sweeper.swept.Add(store.grace)
	expect("young")
	view.Buckets = view.Buckets[2:] // as DISCARD HISTORY leaves them
	expect("history", "shared", "young")
}
