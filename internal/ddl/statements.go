package ddl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/timerange"
)

func (x *Executor) drop(ctx context.Context, request statement.Request, s *sql.DropView) (*statement.Result, error) {
	view, err := x.findToSee(ctx, request, s.Name, s.Plain)
	if err == nil {
		err = x.Rights.Of(request.Caller).MayChange(ctx, pinot.MayDelete, view.Name)
	}
	dropped := []pinot.TableName{}
	if err == nil {
		dropped, err = x.dropWithReaders(ctx, request, s, view)
	}
	name, _ := pinot.ResolveName(s.Name, request.Database)
	var result *statement.Result
	switch {
	case err != nil && s.IfExists && refusal.KindOf(err) == refusal.NotFound:
		result = about(operation("DROP", s.Plain), name, "%s %s does not exist; nothing was dropped.", capital(kind(s.Plain)), name)
	case err != nil:
		return nil, err
	case len(dropped) > 1:
		result = about(operation("DROP", s.Plain), view.Name, "%s %s %s and the views that read it: %d.",
			tense(request, "Dropped", "Would drop"), kind(s.Plain), view.Name, len(dropped)-1)
	default:
		result = about(operation("DROP", s.Plain), view.Name, "%s %s %s.", tense(request, "Dropped", "Would drop"), kind(s.Plain), view.Name)
	}
	result.Reply.DryRun, result.Reply.IfExists, result.Reply.DeletedTables = &request.DryRun, &s.IfExists, dropped
	return result, nil
}

// kind is what messages call a plain or a materialized view.
func kind(plain bool) string { return strings.ToLower(sql.ViewKind(plain)) }

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func operation(verb string, plain bool) string {
	return verb + "_" + strings.ReplaceAll(sql.ViewKind(plain), " ", "_")
}

func tense(request statement.Request, done, dry string) string {
	if request.DryRun {
		return dry
	}
	return done
}

// visibleIn lists the caller's views of one kind in a database, or else in the request's.
func (x *Executor) visibleIn(ctx context.Context, request statement.Request, database sql.Ident, plain bool) ([]*catalog.Entry, string, error) {
	sample, err := pinot.ResolveName(sql.TableName{Database: database, Name: sql.Quote("any")}, request.Database)
	if err != nil {
		return nil, "", invalid("%v", err)
	}
	snapshot := x.Catalog.Snapshot()
	views, err := x.Rights.Of(request.Caller).Visible(ctx, slices.DeleteFunc(slices.Concat(snapshot.Views, snapshot.Plain), func(view *catalog.Entry) bool {
		return view.Plain != plain || view.Name.Database() != sample.Database()
	}))
	return views, cmp.Or(sample.Database(), pinot.DefaultDatabase), err
}

func listing(operation, message string, columns ...string) *statement.Result {
	return &statement.Result{Columns: columns, Reply: statement.Reply{Operation: operation, Message: message, TableNames: []string{}}}
}

func addToListing(r *statement.Result, name string, rest ...pinot.Value) {
	r.Reply.TableNames, r.Rows = append(r.Reply.TableNames, name), append(r.Rows, append([]pinot.Value{pinot.Text(name)}, rest...))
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
	if result.Reply.DatabaseName = database; !s.Plain {
		result.Columns = append(result.Columns, "validBuckets", "staleBuckets", "watermark")
	}
	for _, view := range views {
		var inputs []string
		for _, name := range view.Inputs() {
			inputs = append(inputs, string(name))
		}
		cells := []pinot.Value{pinot.Text(strings.Join(inputs, ", "))}
		if !s.Plain {
			status, watermark := x.Monitor.Status(view), ""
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

func withDDL(r *statement.Result, text string) *statement.Result {
	r.Reply.DDL, r.Columns, r.Rows = text, []string{"ddl"}, [][]pinot.Value{{pinot.Text(text)}}
	return r
}

func (x *Executor) alter(ctx context.Context, request statement.Request, name sql.TableName, edit func(*catalog.View) error) (*statement.Result, error) {
	view, err := x.findToUpdate(ctx, request, name)
	if err != nil {
		return nil, err
	}
	if trial := *view.View; request.DryRun {
		err = edit(&trial)
	} else {
		err = x.Catalog.Alter(ctx, view.ID, edit)
	}
	return about("ALTER_MATERIALIZED_VIEW", view.Name, "%s materialized view %s.", tense(request, "Altered", "Would alter"), view.Name), err
}

func (x *Executor) refresh(ctx context.Context, request statement.Request, s *sql.RefreshView) (*statement.Result, error) {
	force, err := forcedRange(s)
	if err != nil {
		return nil, err
	}
	view, err := x.findToUpdate(ctx, request, s.Name)
	if err != nil {
		return nil, err
	}
	const operation = "REFRESH_MATERIALIZED_VIEW"
	if request.DryRun {
		return about(operation, view.Name, "Would refresh materialized view %s.", view.Name), nil
	}
	err = x.Refresher.Finish(ctx, "refreshing "+string(view.Name), func(ctx context.Context) error {
		if err := x.refreshUpstream(ctx, request, view.View, force); err != nil {
			return err
		}
		return x.refreshOne(ctx, view.View, force)
	})
	if err != nil {
		return nil, err
	}
	status := x.Monitor.Status(cmp.Or(x.Catalog.Snapshot().View(view.ID), view))
	return about(operation, view.Name, "Refreshed materialized view %s. Valid buckets: %d.", view.Name, status.Count(freshness.Valid)), nil
}

// refreshUpstream refreshes the views that a view reads, in dependency order. It leaves
// those that are paused, or that the caller may not refresh, as they are. So it does
// with quarantined ones if a range is forced, which never lifts a quarantine.
func (x *Executor) refreshUpstream(ctx context.Context, request statement.Request, view *catalog.View, force timerange.Range) error {
	for _, read := range x.Catalog.Snapshot().Upstream(view) {
		held := read.Policy.Paused || read.Quarantined != 0 && !force.Empty()
		if read.Plain || held || x.Rights.Of(request.Caller).MayChange(ctx, pinot.MayUpdate, read.Name) != nil {
			continue
		}
		if err := x.refreshOne(ctx, read.View, timerange.Range{}); err != nil {
			return err
		}
	}
	return nil
}

func (x *Executor) refreshOne(ctx context.Context, view *catalog.View, force timerange.Range) error {
	err := x.Refresher.Refresh(ctx, view.ID, force)
	if err != nil && x.Catalog.Sync(ctx) == nil && x.Catalog.Snapshot().View(view.ID) == nil {
		err = catalog.ErrNotFound // a DROP, whatever it made fail
	}
	if miss := (*reason.Miss)(nil); errors.As(err, &miss) {
		return invalid("cannot refresh %s: %v", view.Name, err)
	} else if err != nil {
		return refusal.KindOf(err).Errorf("cannot refresh %s: %v", view.Name, err)
	}
	if refreshed := x.Catalog.Snapshot().View(view.ID); refreshed != nil && refreshed.Broken() != nil {
		return invalid("cannot refresh %s: %v", view.Name, refreshed.Broken())
	}
	return nil
}

func forcedRange(s *sql.RefreshView) (timerange.Range, error) {
	if s.From == "" && s.To == "" {
		return timerange.Range{}, nil
	}
	from, fromErr := timerange.Parse(s.From)
	to, toErr := timerange.Parse(s.To)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return timerange.Range{}, invalid("%v", err)
	}
	if from >= to {
		return timerange.Range{}, invalid("FROM must be before TO, which is not included")
	}
	return timerange.Range{Start: from, End: to}, nil
}
