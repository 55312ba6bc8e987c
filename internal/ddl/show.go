package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/report"
	"decant/internal/sql"
)

// visibleIn lists the caller's views of one kind in a database, or else in the request's.
func (x *Executor) visibleIn(ctx context.Context, request statement.Request, database sql.Ident, plain bool) ([]*catalog.Entry, string, error) {
	// Resolving any name settles which database is meant.
	sample, err := resolve(sql.TableName{Database: database, Name: sql.Quote("any")}, request.Database)
	if err != nil {
		return nil, "", err
	}
	snapshot := x.Catalog.Snapshot()
	views, err := x.Rights.Of(request.Caller).Visible(ctx, slices.DeleteFunc(slices.Concat(snapshot.Views, snapshot.Plain), func(view *catalog.Entry) bool {
		return view.Plain != plain || view.Name.Database() != sample.Database()
	}))
	return views, cmp.Or(sample.Database(), pinot.DefaultDatabase), err
}

func (x *Executor) show(ctx context.Context, request statement.Request, s *sql.ShowViews) (*statement.Result, error) {
	views, database, err := x.visibleIn(ctx, request, s.Database, s.Plain)
	if err != nil {
		return nil, err
	}
	standing := x.Refresher.Storage.Auditor.Standing(ctx)
	if standing == catalog.Lost { // when an empty list would mislead
		return nil, refusal.Unavailable.Errorf("%s", standing.Warning())
	}
	result := listing(operation("SHOW", s.Plain)+"S", "Listed the "+kind(s.Plain)+"s.", "name", "baseTable")
	if standing != catalog.Current {
		result.Reply.Warnings = []string{standing.Warning()}
	}
	result.Reply.DatabaseName = database
	if s.Plain {
		for _, view := range views {
			addToListing(result, view.Name.Bare(), inputsOf(view))
		}
		return result, nil
	}
	for _, figure := range figures {
		result.Columns = append(result.Columns, figure.name)
	}
	for _, view := range x.Reports.Views(ctx, views) {
		cells := []pinot.Value{inputsOf(view.Status.Entry)}
		for _, figure := range figures {
			cells = append(cells, figure.of(view))
		}
		addToListing(result, view.Status.Name.Bare(), cells...)
	}
	return result, nil
}

func inputsOf(view *catalog.Entry) pinot.Value {
	var inputs []string
	for _, name := range view.Inputs() {
		inputs = append(inputs, string(name))
	}
	return pinot.Text(strings.Join(inputs, ", "))
}

// figures are the columns of SHOW MATERIALIZED VIEWS, and lines of DESCRIBE. Clients may go by their
// positions, so new ones come last. statement.Result knows a number by the ending of its name.
var figures = []struct {
	name string
	of   func(*report.View) pinot.Value
}{
	{"validBuckets", func(v *report.View) pinot.Value { return number(v.Valid) }},
	{"staleBuckets", func(v *report.View) pinot.Value { return number(v.Stale) }},
	{"watermark", watermarkOf},
	{"state", func(v *report.View) pinot.Value { return pinot.Text(string(v.State)) }},
	{"missingBuckets", func(v *report.View) pinot.Value { return number(v.Missing) }},
	{"lagMs", func(v *report.View) pinot.Value { return number(v.Lag) }},
	{"storedRows", func(v *report.View) pinot.Value { return number(v.Rows) }},
	{"diskBytes", func(v *report.View) pinot.Value { return numberIfKnown(v.DiskBytes) }},
	{"memoryBytes", func(v *report.View) pinot.Value { return number(v.MemoryBytes) }},
	{"lastBuildMs", func(v *report.View) pinot.Value { return number(v.LastBuild) }},
	{"queryHits", func(v *report.View) pinot.Value { return number(v.Use.Hits) }},
	{"savedRows", func(v *report.View) pinot.Value { return number(v.Use.RowsSaved) }},
	{"savedMs", func(v *report.View) pinot.Value { return numberIfKnown(v.TimeSaved()) }},
	{"detail", func(v *report.View) pinot.Value { return pinot.Text(v.Why()) }},
}

func number[N ~int | ~int64](n N) pinot.Value { return pinot.Whole(int64(n)) }

func numberIfKnown[N ~int64](n *N) pinot.Value {
	if n == nil {
		return pinot.Value{}
	}
	return number(*n)
}

func watermarkOf(v *report.View) pinot.Value {
	if len(v.Status.Buckets) == 0 {
		return pinot.Text("")
	}
	return pinot.Text(v.Status.Watermark().String())
}

func (x *Executor) showCreate(ctx context.Context, request statement.Request, s *sql.ShowCreateView) (*statement.Result, error) {
	view, err := x.findToSee(ctx, request, s.Name, s.Plain)
	if err != nil {
		return nil, err
	}
	result := about(operation("SHOW_CREATE", s.Plain), view.Name, "The statement that creates %s %s.", kind(s.Plain), view.Name)
	return withDDL(result, define.Statement(view.View)), nil
}
