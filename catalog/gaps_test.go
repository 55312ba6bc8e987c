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
		missing := Gap{Range: week(2), Pass: 10, Cause: "timed out"}
		want(t, lease.RecordGap(ctx, missing), nil)
		expect("a bucket of the first pass failed", "timed out")
		want(t, lease.CloseGaps(ctx, []Gap{missing}), nil)
		expect("its rows were deleted", "")

		want(t, lease.RecordGap(ctx, Gap{Range: week(1), Pass: 10, Cause: "too large"}), nil)
		expect("another failed", "too large")
		want(t, lease.Publish(ctx, newBucket(1, 1)), nil)
		expect("it was built", "")
		want(t, lease.RecordPass(ctx, 10, Intake{}, nil, nil), nil)

		want(t, lease.RecordGap(ctx, Gap{Range: week(2), Pass: 20, Cause: "too large"}), nil)
		expect("a later pass failed, and the edition stays", "")
		if !open(t, store).Snapshot().View(view.ID).AwaitsEdition() {
			t.Error("a pass that left a gap counts as finished")
		}
	})
}
