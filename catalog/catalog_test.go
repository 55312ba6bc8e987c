package catalog

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/catalog/kv"
	"decant/internal/aggregate"
	"decant/internal/local/localpinot"
	"decant/internal/pinot"
	"decant/internal/pinot/zookeeper"
	"decant/internal/sql"
	"decant/internal/timerange"
)

var zooKeeperAddress string

func TestMain(m *testing.M) {
	flag.Parse()
	if !testing.Short() {
		cluster, err := localpinot.StartZooKeeper(context.Background(), localpinot.FromEnv())
		if err != nil {
			log.Fatal(err)
		}
		defer cluster.Stop()
		zooKeeperAddress = cluster.ZooKeeper
	}
	m.Run()
}

// stores make an empty store of each kind.
var stores = map[string]func(testing.TB) kv.Store{
	"bbolt": func(t testing.TB) kv.Store {
		store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
		want(t, err, nil)
		t.Cleanup(func() { _ = store.Close() })
		return store
	},
	"ZooKeeper": func(t testing.TB) kv.Store {
		if testing.Short() {
			t.Skip("needs Java, to run ZooKeeper")
		}
		conn, _, _, err := zookeeper.Connect(zooKeeperAddress, nil, slog.New(slog.DiscardHandler))
		want(t, err, nil)
		t.Cleanup(conn.Close)
		return kv.OpenZooKeeper(conn, "/decant/"+string(NewID()))
	},
}

func onBothStores(t *testing.T, test func(*testing.T, kv.Store)) {
	for name, newStore := range stores {
		t.Run(name, func(t *testing.T) { test(t, newStore(t)) })
	}
}

func want(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func open(t testing.TB, store kv.Store) *Catalog {
	t.Helper()
	c := New(store)
	want(t, c.Sync(t.Context()), nil)
	return c
}

func newView(name pinot.TableName) *View {
	filter, _ := sql.ParseExpr(`"a b" = 'it''s' AND x IN (1, 2.5)`)
	return &View{
		ID: NewID(), Name: name, Base: "events", Filter: Expr{filter}, Bucket: timerange.Weekly,
		Refresh: sql.Refresh{Every: time.Hour, At: []string{"2026-01-01"}}, Properties: map[string]string{"k": "v"},
		States: []State{{Kind: aggregate.Rows, Columns: []string{"n"}}},
	}
}

const patience = 10 * time.Second

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// leased creates a view and takes its lease.
func leased(t *testing.T, c *Catalog) (*View, *Lease) {
	t.Helper()
	view := newView("daily")
	want(t, c.Create(t.Context(), view), nil)
	lease, err := c.Acquire(t.Context(), view.ID, noon, patience)
	want(t, err, nil)
	return view, lease
}

func week(n int) timerange.Range {
	return timerange.Weekly.Step(timerange.Instant(n) * timerange.Instant(timerange.Week))
}

func newBucket(n, segments int) *Bucket {
	bucket := &Bucket{ID: NewID(), Range: week(n), Parts: []Part{{Name: "part", Rows: 7}}, SourceRows: 1 << 60}
	for i := range segments {
		bucket.Fingerprint.Segments = append(bucket.Fingerprint.Segments, Hash(1<<63+uint64(i)*0x9e3779b97f))
	}
	return bucket
}

func wantBuckets(t *testing.T, c *Catalog, view *View, buckets ...*Bucket) {
	t.Helper()
	want(t, c.Sync(t.Context()), nil)
	if got := c.Snapshot().View(view.ID).Buckets; !slices.EqualFunc(got, buckets, func(a, b *Bucket) bool { return reflect.DeepEqual(a, b) }) {
		t.Errorf("got %d buckets that differ from the %d wanted", len(got), len(buckets))
	}
}

func TestReopenedCatalogHoldsEverything(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx, first := t.Context(), open(t, store)
		view, lease := leased(t, first)
		// Their pages sort in another order than their times, two share one, and one exceeds a znode.
		buckets := []*Bucket{newBucket(-5, 1), newBucket(150, 150_000), newBucket(165, 2), newBucket(167, 1)}
		want(t, lease.Publish(ctx, newBucket(165, 1), newBucket(166, 1), newBucket(200, 1), buckets[0], buckets[3]), nil)
		for _, bucket := range []*Bucket{buckets[2], buckets[1]} {
			want(t, lease.Publish(ctx, bucket), nil)
		}
		want(t, lease.Withdraw(ctx, week(166)), nil)
		want(t, lease.Withdraw(ctx, week(200)), nil)
		if pages, err := store.List(ctx, bucketsKey(view.ID)); len(pages) != 3 {
			t.Errorf("the buckets are in %d pages (%v), want 3", len(pages), err)
		}
		want(t, lease.RecordPass(ctx, 42, Intake{}, nil, nil), nil)

		for _, c := range []*Catalog{first, open(t, store)} {
			wantBuckets(t, c, view, buckets...)
			got := c.Snapshot().Named("DAILY_OFFLINE")
			if c.ID() != first.ID() || got.LastPass != 42 || got.Filter.String() != view.Filter.String() ||
				!reflect.DeepEqual(got.Refresh, view.Refresh) || got.Bucket != view.Bucket || len(c.Snapshot().On("Events")) != 1 {
				t.Errorf("catalog %s holds %+v, last pass %d; want %s and %+v", c.ID(), got.View, got.LastPass, first.ID(), view)
			}
		}
	})
}

func TestUnreadableCatalogIsRefused(t *testing.T) {
	future := newView("future")
	future.States[0].Kind = "yet_to_come"
	for message, write := range map[string]kv.Write{
		"newer Decant; upgrade this one (format 3": put(headerKey, header{Format: format + 1, ID: "other"}),
		"stores an unknown aggregate":              put(viewKey(future.ID), future),
		"record views/x is damaged":                {Key: viewKey("x"), Value: []byte("{"), Expect: kv.Any},
	} {
		onBothStores(t, func(t *testing.T, store kv.Store) {
			running := open(t, store)
			if stored, _ := store.Get(t.Context(), headerKey); !strings.Contains(string(stored.Value), `"format":2`) {
				t.Errorf("the header is %s", stored.Value)
			}
			_, err := store.Commit(t.Context(), write, kv.Write{Key: revisionKey, Value: []byte("{}"), Expect: kv.Any})
			want(t, err, nil)
			for _, err := range []error{New(store).Sync(t.Context()), running.Create(t.Context(), newView("v"))} {
				if err == nil || !strings.Contains(err.Error(), message) {
					t.Errorf("got error %v, want %q", err, message)
				}
			}
		})
	}
}

func TestTwoCatalogsOnOneStore(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx, a, b := t.Context(), open(t, store), open(t, store)
		view, lease := leased(t, a)
		want(t, b.Create(ctx, newView("Daily")), ErrExists)

		const rounds = 5
		var group errgroup.Group
		var buckets []*Bucket
		for i := range rounds {
			bucket := newBucket(i, 1)
			buckets = append(buckets, bucket)
			group.Go(func() error { return lease.Publish(ctx, bucket) })
			for _, c := range []*Catalog{a, b} {
				group.Go(func() error { return c.Alter(ctx, view.ID, func(v *View) error { v.Policy.MaxBuilds++; return nil }) })
			}
		}
		want(t, group.Wait(), nil)
		refusal := errors.New("refused")
		want(t, a.Alter(ctx, view.ID, func(v *View) error { v.Policy.MaxBuilds = 0; return refusal }), refusal)
		for _, c := range []*Catalog{a, b} {
			wantBuckets(t, c, view, buckets...)
			if got := c.Snapshot().View(view.ID).Policy.MaxBuilds; got != 2*rounds {
				t.Errorf("%d of %d changes took effect", got, 2*rounds)
			}
		}

		want(t, b.Drop(ctx, view.ID), nil)
		want(t, lease.Publish(ctx, newBucket(0, 1)), ErrNotFound)
		want(t, a.Drop(ctx, view.ID), ErrNotFound)
		_, err := a.Acquire(ctx, view.ID, noon, patience)
		want(t, err, ErrNotFound)
		wantNoRecords(t, store, view)
	})
}

func wantNoRecords(t *testing.T, store kv.Store, view *View) {
	t.Helper()
	for _, dir := range []string{viewsDir, headsDir, "leases", bucketsKey(view.ID)} {
		if left, err := store.List(t.Context(), dir); err != nil || len(left) > 0 {
			t.Errorf("%d records are left in %s (%v)", len(left), dir, err)
		}
	}
}

func TestTidyFinishesAnInterruptedDrop(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx, c, bucket := t.Context(), open(t, store), newBucket(0, 1)
		view, lease := leased(t, c)
		want(t, lease.Publish(ctx, bucket), nil)
		want(t, New(store).Tidy(ctx), nil)
		wantBuckets(t, open(t, store), view, bucket)

		_, err := store.Commit(ctx, remove(viewKey(view.ID)), remove(leaseKey(view.ID)))
		want(t, err, nil)
		want(t, New(store).Tidy(ctx), nil)
		wantNoRecords(t, store, view)
	})
}

func TestLeaseFencesItsFormerHolder(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx, a, b := t.Context(), open(t, store), open(t, store)
		view, old := leased(t, a)
		acquire := func(c *Catalog, after time.Duration, outcome error) *Lease {
			t.Helper()
			lease, err := c.Acquire(ctx, view.ID, noon.Add(after), patience)
			want(t, err, outcome)
			return lease
		}
		acquire(b, time.Hour, ErrLeaseHeld) // clocks need not agree
		want(t, old.Renew(ctx), nil)
		acquire(b, time.Hour+patience, ErrLeaseHeld)
		kept := newBucket(0, 1)
		want(t, old.Publish(ctx, kept), nil)
		acquire(b, time.Hour+2*patience-1, ErrLeaseHeld)
		taken := acquire(b, time.Hour+2*patience, nil)
		if len(b.Snapshot().View(view.ID).Buckets) != 1 {
			t.Error("the new holder does not see the old one's work")
		}

		want(t, old.Publish(ctx, newBucket(0, 2)), ErrLeaseLost)
		want(t, old.Withdraw(ctx, kept.Range), ErrLeaseLost)
		want(t, old.RecordPass(ctx, 1, Intake{}, nil, nil), ErrLeaseLost)
		want(t, old.Renew(ctx), ErrLeaseLost)
		old.Release(ctx)
		acquire(a, 0, ErrLeaseHeld)
		wantBuckets(t, open(t, store), view, kept)

		taken.Release(ctx)
		acquire(a, 0, nil)
		want(t, old.Publish(ctx, newBucket(0, 2)), ErrLeaseLost)
	})
}
