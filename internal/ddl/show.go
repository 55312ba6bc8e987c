package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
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
	if !s.Plain {
		result.Columns = append(result.Columns, "validBuckets", "staleBuckets", "watermark")
	}
	for _, view := range views {
		var inputs []string
		for _, name := range view.Inputs() {
			inputs = append(inputs, string(name))
		}
		cells := []pinot.Value{pinot.Text(strings.Join(inputs, ", "))}
		if !s.Plain {
			status := x.Monitor.Status(view)
			watermark := ""
			if len(view.Buckets) > 0 {
				watermark = view.Watermark().String()
			}
			cells = append(cells, pinot.Whole(int64(status.Count(freshness.Valid))), pinot.Whole(int64(status.Count(freshness.Stale))), pinot.Text(watermark))
		}
		addToListing(result, view.Name.Bare(), cells...)
	}
	return result, nil
}

func (x *Executor) showCreate(ctx context.Context, request statement.Request, s *sql.ShowCreateView) (*statement.Result, error) {
	view, err := x.findToSee(ctx, request, s.Name, s.Plain)
	if err != nil {
		return nil, err
	}
	result := about(operation("SHOW_CREATE", s.Plain), view.Name, "The statement that creates %s %s.", kind(s.Plain), view.Name)
	return withDDL(result, define.Statement(view.View)), nil
}
