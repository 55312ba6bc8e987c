package advisor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"decant/catalog"
	"decant/internal/access/rights"
	"decant/internal/advisor/traffic"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Live advises on the traffic of a running Decant. It runs SUGGEST MATERIALIZED VIEWS.
type Live struct {
	Advisor *Advisor
	Traffic *traffic.Log
	Catalog *catalog.Catalog
	Rights  *rights.Guard
}

// Unused is a view that may be worth dropping.
type Unused struct {
	Name pinot.TableName `json:"name"`
	Why  string          `json:"why"`
}

// A view is unused after so long with no use, or once so many queries have passed it by
// before its first.
const (
	longIdle   = timerange.Day
	manyPassed = 20
)

// Advise covers the tables that the caller may read.
func (l *Live) Advise(ctx context.Context, caller pinot.Identity) (*Advice, error) {
	shapes, err := traffic.Visible(slices.DeleteFunc(l.Traffic.Shapes(), needless), l.Rights.Of(caller).TableFilter(ctx))
	if err != nil {
		return nil, err
	}
	views, err := l.Rights.Of(caller).Views(ctx)
	if err != nil {
		return nil, err
	}
	snapshot := l.Catalog.Snapshot()
	advice, err := l.Advisor.Advise(ctx, shapes, slices.Concat(snapshot.Views, snapshot.Plain))
	if err != nil {
		return nil, refusal.Unavailable.Errorf("cannot advise now: %v", err)
	}
	advice.Skipped = slices.DeleteFunc(advice.Skipped, func(s Skipped) bool { return s.missing }) // somebody's typing mistake
	for _, view := range views {
		disuse := l.Traffic.Disuse(view.View)
		switch {
		case len(view.Sinks) > 0 || view.Policy.Retention > 0 || len(snapshot.Readers(view)) > 0:
		case disuse.Idle >= longIdle:
			advice.Unused = append(advice.Unused, Unused{view.Name, fmt.Sprintf("no query has used it for %v", disuse.Idle/timerange.Day*timerange.Day)})
		case disuse.Never && disuse.Passed >= manyPassed:
			advice.Unused = append(advice.Unused, Unused{view.Name, fmt.Sprintf("none of %s queries on its table has used it", humanize.Comma(disuse.Passed))})
		}
	}
	return advice, nil
}

// Run makes Live a ddl.Extension.
func (l *Live) Run(ctx context.Context, request statement.Request, parsed sql.Statement) (*statement.Result, error) {
	if _, own := parsed.(*sql.SuggestViews); !own {
		return nil, nil
	}
	advice, err := l.Advise(ctx, request.Caller)
	if err != nil {
		return nil, err
	}
	result := &statement.Result{Columns: []string{"statement", "view", "estimate", "shapes"}}
	add := func(statement string, view pinot.TableName, estimate string, shapes ...string) {
		result.Rows = append(result.Rows, []pinot.Value{
			pinot.Text(statement), pinot.Text(string(view)), pinot.Text(estimate), pinot.Text(strings.Join(shapes, "\n")),
		})
	}
	result.Reply = statement.Reply{Operation: "SUGGEST_MATERIALIZED_VIEWS", Message: fmt.Sprintf("Proposed views: %d.", len(advice.Proposals))}
	for _, p := range advice.Proposals {
		add(p.Statement, p.Name, p.Estimate(), p.Shapes...)
		result.Reply.DDL += p.Statement + ";\n"
	}
	for _, unused := range advice.Unused {
		add("", unused.Name, "Unused: "+unused.Why+".")
		result.Reply.Warnings = append(result.Reply.Warnings, fmt.Sprintf("view %s is unused: %s", unused.Name, unused.Why))
	}
	for _, unserved := range advice.Unserved {
		add("", "", unserved.String(), unserved.Shape)
	}
	for _, skipped := range advice.Skipped {
		add("", "", skipped.String())
		result.Reply.Warnings = append(result.Reply.Warnings, skipped.String())
	}
	return result, nil
}

// Estimate says in words what a proposal would save and how large it would be.
func (p Proposal) Estimate() string {
	share := func(part, whole int64) string {
		return humanize.FtoaWithDigits(min(max(100*float64(part)/float64(max(whole, 1)), 0.01), 99.99), 2) + "%"
	}
	size := share(p.Rows, p.TableRows) + " of the table's rows"
	if p.TableBytes > 0 {
		size += " and " + share(p.Bytes, p.TableBytes) + " of its bytes"
	}
	return fmt.Sprintf("Saves %s of the rows for %s. Holds about %s rows, %s.",
		share(p.RowsSaved, p.RowsAsked), english.Plural(int(p.Queries), "query", "queries"), humanize.Comma(p.Rows), size)
}

func (s Skipped) String() string { return fmt.Sprintf("Table %s was skipped: %s.", s.Table, s.Why) }
