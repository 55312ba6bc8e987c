package build

import (
	"context"
	"strconv"

	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// mostKeys is the most distinct values of a join's key that a build has Pinot compare.
const mostKeys = 10_000_000

// measureLinks records which of a view's joins keep each row of the bucket exactly once. The view can
// then serve queries that leave those tables out. A join that cannot be measured is just not recorded.
func measureLinks(ctx context.Context, a *attempt) {
	status := a.status
	a.bucket.Lossless = nil
	if !status.MultiStage || status.NullHandling || status.Streams() || status.ReadsClock || !a.hasMultiStage(ctx) {
		return
	}
	join, err := rewrite.JoinOf(status)
	if err != nil {
		return
	}
	options := a.source.options.With(pinot.OptionMultiStage, "true")
	options[pinot.OptionNullHandling] = "false"
	options[pinot.OptionGroupLimit] = strconv.Itoa(mostKeys)
	options["errorOnNumGroupsLimit"] = "true"
	options["joinOverflowMode"] = "THROW"
	options["useLiteMode"] = "false"
	for _, link := range join.Links(rewrite.RootOf(status).Table.Name) {
		var within sql.Expr
		if link.Parent == status.Base {
			within = status.TimeFilter(timerange.Set{a.bucket.Range})
		}
		rows, err := a.source.broker.Select(ctx, pinot.Query{Table: link.Parent, SQL: link.Measure(within).String(), Options: options})
		a.source.noteRead()
		if err == nil && len(rows) == 1 && link.Lossless(rows[0]) {
			a.bucket.Lossless = append(a.bucket.Lossless, link.String())
		}
	}
}
