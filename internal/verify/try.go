package verify

import (
	"context"
	"errors"
	"slices"

	"decant/broker"
	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// ErrWrong says that a view on trial gave another answer than the broker, time after time.
var ErrWrong = errors.New("the view differs from the broker")

// Try has a view and the broker each answer a basic query, with no filter on groups and with a few of the view's buckets
// in the place of its own filter. It gives nil if they agree. Any other error than ErrWrong says that they could not be compared.
func (v *Verifier) Try(ctx context.Context, view *catalog.Entry, caller pinot.Identity, query, queryOptions string) error {
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	script, err := sql.Parse(query)
	if err != nil {
		return err
	}
	if script.NotBasic != nil {
		return script.NotBasic
	}
	asked := rel.Refiltered(script.Query(), view.TimeFilter(triedTime(view)))
	asked.Having = nil
	sample := broker.Sample{SQL: asked.String(), Caller: caller}
	options, _ := rewrite.ReadOptions(nil, queryOptions, false).Decisive()
	options[optionView] = string(view.Name)
	sample.Request = rewrite.Request{Select: asked, Database: view.Name.Database(), Now: v.Now(), Options: rewrite.ReadOptions(nil, options.String(), false)}
	decision := v.Queries.Pipeline.Decide(ctx, sample.Request)
	if decision.Plan == nil {
		return decision.Miss
	}
	sample.Plan = decision.Plan
	evidence, err := v.inquire(ctx, sample, options)
	if evidence == nil {
		return err
	}
	v.logEvidence("a view on trial gave a wrong answer, and is not used", sample, evidence)
	return ErrWrong
}

// triedTime is that of the first, the middle and the last of a view's buckets that have rows.
func triedTime(view *catalog.Entry) timerange.Set {
	buckets := slices.DeleteFunc(slices.Clone(view.Buckets), func(bucket *catalog.Bucket) bool { return bucket.Rows() == 0 })
	if len(buckets) == 0 {
		return timerange.Set{timerange.Always}
	}
	return timerange.NewSet(buckets[0].Range, buckets[len(buckets)/2].Range, buckets[len(buckets)-1].Range)
}
