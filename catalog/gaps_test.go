package catalog

import (
	"strings"
	"testing"

	"decant/catalog/kv"
)

func TestGapsAreSeenByEveryInstanceUntilTheyClose(t *testing.T) {
	onBothStores(t, func(t *testing.T, store kv.Store) {
		ctx := t.Context()
		view, lease := leased(t, open(t, store))
		expect := func(when, cause string) {
			t.Helper()
			err := open(t, store).Snapshot().View(view.ID).CheckGaps()
			if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got error %v, want %q", when, err, cause)
			}
		}
		want(t, lease.Publish(ctx, newBucket(0, 1)), nil)
		want(t, lease.RecordPass(ctx, 10), nil)

		want(t, lease.RecordGap(ctx, Gap{Range: week(0), Pass: 20, Cause: "too large"}), nil)
		expect("a rebuild failed and nothing changed", "")
		newer := newBucket(1, 1)
		newer.Pass = 20
		want(t, lease.Publish(ctx, newer), nil)
		expect("another bucket has moved on", "too large")
		want(t, lease.Publish(ctx, newBucket(0, 1)), nil)
		expect("the old build was published again", "too large")
		rebuilt := newBucket(0, 2)
		rebuilt.Built = 25
		want(t, lease.Publish(ctx, rebuilt), nil)
		want(t, lease.RecordPass(ctx, 20), nil)
		expect("the bucket was rebuilt", "")

		missing := Gap{Range: week(2), Pass: 30, Cause: "timed out"}
		want(t, lease.RecordGap(ctx, missing), nil)
		expect("a new bucket failed", "timed out")
		want(t, lease.CloseGaps(ctx, []Gap{missing}), nil)
		expect("its rows were deleted", "")
	})
}
