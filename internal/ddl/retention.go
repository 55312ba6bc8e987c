package ddl

import (
	"context"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// checkNoneLost refuses a statement that would lose some of a view's history. The remedy says where to put the words.
func checkNoneLost(view *catalog.Entry, lost []*catalog.Bucket, remedy string) error {
	if len(lost) == 0 {
		return nil
	}
	var ranges []timerange.Range
	for _, bucket := range lost {
		ranges = append(ranges, bucket.Range)
	}
	return refusal.Conflict.Errorf("this would lose history of view %s, which cannot be built again from table %s (buckets: %d, in %v); to lose it, add DISCARD HISTORY %s",
		view.Name, view.Base, len(lost), timerange.NewSet(ranges...).Hull(), remedy)
}

// checkBucketOutlasted refuses a view whose buckets would lose rows before their time has ended.
func (x *Executor) checkBucketOutlasted(ctx context.Context, view *catalog.View) error {
	if view.Policy.Retention == 0 {
		return nil
	}
	kept, limited, err := x.Client.KeepsRowsFor(ctx, view.Base)
	if err != nil || !limited {
		return err
	}
	length := view.Bucket.Step(timerange.At(x.Now())).Length()
	if float64(kept) < length && int64(kept) < view.Policy.Retention.Milliseconds() {
		return invalid("table %s keeps its rows for %s, which is less than a bucket of %v, so no bucket could be kept whole; group by a shorter step of time",
			view.Base, sql.FormatPeriod(time.Duration(kept)*time.Millisecond), view.Bucket)
	}
	return nil
}

// alterProperties tries the properties on a copy first, to see what a new retention would do.
func (x *Executor) alterProperties(ctx context.Context, request statement.Request, s *sql.AlterView) (*statement.Result, error) {
	edit := func(view *catalog.View) error {
		err := define.AlterProperties(view, s.Properties)
		view.Horizon = view.HorizonAt(x.Now())
		return err
	}
	view, err := x.findToUpdate(ctx, request, s.Name)
	if err != nil {
		return nil, err
	}
	altered := *view.View
	if err := edit(&altered); err != nil {
		return nil, err
	}
	if err := x.checkRetention(ctx, view, &altered, s.DiscardHistory, "at the end"); err != nil {
		return nil, err
	}
	return x.alter(ctx, request, s.Name, edit)
}

// checkRetention refuses a new retention that cannot be kept, or that would lose history unasked.
func (x *Executor) checkRetention(ctx context.Context, view *catalog.Entry, altered *catalog.View, mayDiscard bool, remedy string) error {
	if altered.Policy.Retention == view.Policy.Retention {
		return nil
	}
	if err := x.checkBucketOutlasted(ctx, altered); err != nil || mayDiscard {
		return err
	}
	kept := func(bucket *catalog.Bucket) bool {
		return altered.Policy.Retention > 0 && !altered.Expired(bucket.Range)
	}
	return checkNoneLost(view, slices.DeleteFunc(x.Refresher.History(ctx, view), kept), remedy)
}
