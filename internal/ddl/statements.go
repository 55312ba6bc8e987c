package ddl

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

func (x *Executor) drop(ctx context.Context, request Request, s *sql.DropView) (*Result, error) {
	view, err := x.find(ctx, request, s.Name, pinot.MayDelete)
	if err == nil && !request.DryRun {
		err = x.Refresher.Drop(ctx, view.View)
	}
	name, _ := pinot.ResolveName(s.Name, request.Database)
	const operation = "DROP_MATERIALIZED_VIEW"
	var result *Result
	switch {
	case err != nil && s.IfExists && StatusOf(err) == http.StatusNotFound:
		result = about(operation, name, "Materialized view %s does not exist; nothing was dropped.", name)
		result.Reply.DeletedTables = []pinot.TableName{}
	case err != nil:
		return nil, err
	default:
		result = about(operation, view.Name, "%s materialized view %s.", tense(request, "Dropped", "Would drop"), view.Name)
		result.Reply.DeletedTables = []pinot.TableName{view.Name.With(pinot.Offline)}
	}
	result.Reply.DryRun, result.Reply.IfExists = &request.DryRun, &s.IfExists
	return result, nil
}

func tense(request Request, done, dry string) string {
	if request.DryRun {
		return dry
	}
	return done
}

func (x *Executor) show(ctx context.Context, request Request, s *sql.ShowViews) (*Result, error) {
	sample, err := pinot.ResolveName(sql.TableName{Database: s.Database, Name: sql.Quote("any")}, request.Database)
	if err != nil {
		return nil, invalid("%v", err)
	}
	views, err := x.Visible(ctx, request.Caller)
	if err != nil {
		return nil, err
	}
	result := &Result{
		Status: http.StatusOK, Columns: []string{"name", "baseTable", "validBuckets", "staleBuckets", "watermark"},
		Reply: Reply{
			Operation: "SHOW_MATERIALIZED_VIEWS", Message: "Listed the materialized views.",
			DatabaseName: cmp.Or(sample.Database(), pinot.DefaultDatabase), TableNames: []string{},
		},
	}
	for _, view := range views {
		if view.Name.Database() != sample.Database() {
			continue
		}
		status, watermark := x.Monitor.Status(view), ""
		if len(view.Buckets) > 0 {
			watermark = view.Watermark().String()
		}
		result.Reply.TableNames = append(result.Reply.TableNames, view.Name.Bare())
		result.Rows = append(result.Rows, []pinot.Value{
			pinot.Text(view.Name.Bare()), pinot.Text(string(view.Base)),
			pinot.Whole(int64(status.Count(freshness.Valid))), pinot.Whole(int64(status.Count(freshness.Stale))), pinot.Text(watermark),
		})
	}
	return result, nil
}

func (x *Executor) showCreate(ctx context.Context, request Request, s *sql.ShowCreateView) (*Result, error) {
	view, err := x.find(ctx, request, s.Name, "")
	if err != nil {
		return nil, err
	}
	result := about("SHOW_CREATE_MATERIALIZED_VIEW", view.Name, "The statement that creates materialized view %s.", view.Name)
	result.Reply.DDL = Statement(view.View)
	result.Columns, result.Rows = []string{"ddl"}, [][]pinot.Value{{pinot.Text(result.Reply.DDL)}}
	return result, nil
}

// Statement is the CREATE statement that makes the view as it is now.
func Statement(view *catalog.View) string {
	create := &sql.CreateView{Name: sql.TableName{Name: sql.Name(view.Name.Bare())}, Refresh: view.Refresh, QueryText: view.Query}
	if database := view.Name.Database(); database != "" {
		create.Name.Database = sql.Name(database)
	}
	for _, column := range view.Columns {
		field, _ := view.Storage.Schema.Field(column.Name)
		def := sql.ColumnDef{Name: sql.Name(column.Name), Type: string(column.Type), Role: column.Role, Format: field.Format, Granularity: field.Granularity}
		def.Default, _ = column.Default.Expr.(*sql.Literal)
		create.Columns = append(create.Columns, def)
	}
	for _, key := range slices.Sorted(maps.Keys(view.Properties)) {
		create.Properties = append(create.Properties, sql.Property{Key: key, Value: view.Properties[key]})
	}
	return create.String() + ";"
}

func (x *Executor) alter(ctx context.Context, request Request, name sql.TableName, edit func(*catalog.View) error) (*Result, error) {
	view, err := x.find(ctx, request, name, pinot.MayUpdate)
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

func (x *Executor) refresh(ctx context.Context, request Request, s *sql.RefreshView) (*Result, error) {
	force, err := forcedRange(s)
	if err != nil {
		return nil, err
	}
	view, err := x.find(ctx, request, s.Name, pinot.MayUpdate)
	if err != nil {
		return nil, err
	}
	const operation = "REFRESH_MATERIALIZED_VIEW"
	if request.DryRun {
		return about(operation, view.Name, "Would refresh materialized view %s.", view.Name), nil
	}
	var miss *reason.Miss
	if err := x.Refresher.Refresh(ctx, view.ID, force); errors.As(err, &miss) {
		return nil, invalid("cannot refresh %s: %v", view.Name, err)
	} else if err != nil {
		return nil, refuse(StatusOf(err), "cannot refresh %s: %v", view.Name, err)
	}
	view = cmp.Or(x.Catalog.Snapshot().View(view.ID), view)
	return about(operation, view.Name, "Refreshed materialized view %s. Valid buckets: %d.", view.Name, x.Monitor.Status(view).Count(freshness.Valid)), nil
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

func (x *Executor) explain(ctx context.Context, request Request, options []sql.Option, s *sql.ExplainRewrite) (*Result, error) {
	query := rewrite.Request{
		Select: s.Query, Database: request.Database, Now: x.Now(),
		Options: rewrite.ReadOptions(options, request.QueryOptions, request.MultiStageRoute),
	}
	if table, err := query.Table(); err == nil {
		if err := x.mayRead(ctx, request.Caller, table); err != nil {
			return nil, err
		}
	}
	steps := x.Decide(query).Explain()
	result := &Result{
		Status: http.StatusOK, Columns: []string{"step", "subject", "detail"},
		Reply: Reply{Operation: "EXPLAIN_REWRITE", Message: steps[0].Kind + " " + steps[0].Subject, Plan: steps},
	}
	for _, step := range steps {
		result.Rows = append(result.Rows, []pinot.Value{pinot.Text(step.Kind), pinot.Text(step.Subject), pinot.Text(step.Detail)})
	}
	return result, nil
}
