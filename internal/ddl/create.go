package ddl

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

var viewName = regexp.MustCompile(`^([\w-]+\.)?[\w-]{1,120}$`)

func (x *Executor) create(ctx context.Context, request Request, s *sql.CreateView) (*Result, error) {
	name, err := pinot.ResolveName(s.Name, request.Database)
	if err != nil {
		return nil, invalid("%v", err)
	}
	if _, half := name.SplitType(); !viewName.MatchString(string(name)) || half != "" || catalog.NamesStorage(string(name)) {
		return nil, invalid("%q cannot name a view; use letters, digits, _ and -, with no _OFFLINE or _REALTIME at the end", name)
	}
	base, err := x.baseTable(ctx, request, s.Query, name)
	if err != nil {
		return nil, err
	}
	if err := x.may(ctx, request.Caller, pinot.MayCreate, name); err != nil {
		return nil, err
	}
	if x.Catalog.Snapshot().Named(name) != nil {
		return x.existing(ctx, request, s, name)
	}
	if table, err := x.tableNamed(ctx, name); err != nil {
		return nil, err
	} else if table != "" {
		return nil, invalid("a table named %s exists; give the view another name", table)
	}
	view, warnings, err := x.compile(ctx, s, name, base)
	if err == nil && !request.DryRun {
		err = x.store(ctx, view)
	}
	if errors.Is(err, catalog.ErrExists) {
		return x.existing(ctx, request, s, name)
	} else if err != nil {
		return nil, err
	}
	result := created(request, s, view, tense(request, "Created", "Would create")+" materialized view %s.")
	if result.Reply.Warnings = warnings; !request.DryRun {
		result.Status = http.StatusCreated
	}
	for _, warning := range warnings {
		result.Rows = append(result.Rows, []pinot.Value{pinot.Text("Warning: " + warning)})
	}
	return result, nil
}

func created(request Request, s *sql.CreateView, view *catalog.View, message string) *Result {
	result := about("CREATE_MATERIALIZED_VIEW", view.Name, message, view.Name)
	schema, config := view.DeclaredSchema(), view.DeclaredConfig()
	result.Reply.DryRun, result.Reply.IfNotExists, result.Reply.Schema, result.Reply.TableConfig = &request.DryRun, &s.IfNotExists, &schema, &config
	return result
}

func (x *Executor) existing(ctx context.Context, request Request, s *sql.CreateView, name pinot.TableName) (*Result, error) {
	if !s.IfNotExists {
		return nil, refuse(http.StatusConflict, "materialized view %s already exists; drop it first, or choose another name", name)
	}
	view, err := x.Find(ctx, request.Caller, name)
	if err != nil {
		return nil, err
	}
	return created(request, s, view.View, "Materialized view %s already exists; nothing was created."), nil
}

// baseTable reads the table that a definition names, if the caller may.
func (x *Executor) baseTable(ctx context.Context, request Request, query *sql.Select, view pinot.TableName) (*pinot.Table, error) {
	if query.From == nil || query.From.Query != nil || query.With != nil {
		return nil, invalid("a view must select from one table; subqueries and WITH are not supported in a definition")
	}
	written, err := pinot.ResolveName(query.From.Table, cmp.Or(request.Database, view.Database()))
	if err != nil {
		return nil, invalid("%v", err)
	}
	bare, half := written.SplitType()
	name, err := x.tableNamed(ctx, bare)
	if err != nil {
		return nil, refuse(http.StatusServiceUnavailable, "cannot list Pinot's tables: %v", err)
	}
	if err := x.mayRead(ctx, request.Caller, cmp.Or(name, bare)); err != nil {
		return nil, err
	}
	switch {
	case x.Catalog.Snapshot().Named(written) != nil || catalog.NamesStorage(string(written)):
		return nil, invalid("%s is a view, and views on views are not supported; select from its base table", written)
	case name == "":
		return nil, invalid("table %s does not exist; check its spelling and its database", bare)
	}
	table, err := x.Client.Table(ctx, name)
	if err == nil && half != "" && (table.Hybrid() || !table.Has(half)) {
		return nil, invalid("%s is not all of table %s; leave out the suffix", written, name)
	}
	return table, err
}

func (x *Executor) compile(ctx context.Context, s *sql.CreateView, name pinot.TableName, base *pinot.Table) (*catalog.View, []string, error) {
	cluster, err := x.Monitor.Cluster(ctx)
	if err != nil {
		return nil, nil, err
	}
	prober := &prober{client: x.Client, table: base.Name}
	if err := prober.awaitRoute(ctx); err != nil {
		return nil, nil, err
	}
	settings, err := x.settings(ctx, cluster, base)
	if err != nil {
		return nil, nil, err
	}
	view, warnings, err := Compile(s, Target{
		Name: name, Base: base, Settings: settings, Catalog: x.Catalog.ID(), Now: timerange.At(x.Now()),
		TypesOf: func(keys []sql.Expr) ([]pinot.DataType, error) { return prober.types(ctx, keys) },
	})
	if err == nil {
		err = prober.validate(ctx, view)
	}
	if err == nil {
		err = x.checkBucketCount(ctx, cluster, base, view)
	}
	return view, warnings, err
}

// settings probes the brokers. That takes rows, so for an empty table it borrows
// another's, and in an empty cluster it assumes Pinot's defaults.
func (x *Executor) settings(ctx context.Context, cluster pinot.Cluster, base *pinot.Table) (*pinot.Settings, error) {
	settings, err := x.Client.ProbeSettings(ctx, cluster, base)
	if !errors.Is(err, pinot.ErrNoData) {
		return settings, err
	}
	const mostTried = 20
	names, err := x.Client.Tables(ctx, base.Name.Database())
	for _, name := range names[:min(len(names), mostTried)] {
		if other, err := x.Client.Table(ctx, name); err == nil && other.Configs[0].Tenants.Broker == base.Configs[0].Tenants.Broker {
			if settings, err := x.Client.ProbeSettings(ctx, cluster, other); err == nil {
				return settings, nil
			}
		}
	}
	return &pinot.Settings{Release: cluster.Release, HLLSize: 8}, err
}

// store writes the catalog first, so that a crash leaves a view whose table is made
// later, and never a table that no view owns.
func (x *Executor) store(ctx context.Context, view *catalog.View) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := x.Catalog.Create(ctx, view); err != nil {
		return err
	}
	err := x.Refresher.CreateStorage(ctx, view)
	if err == nil {
		_, _ = x.Monitor.Check(ctx, view.Base, false) // so that the next query knows the view; polling retries
		return nil
	}
	undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute) // ctx may be what ran out
	defer cancel()
	if dropErr := x.Refresher.Drop(undo, view); dropErr != nil {
		return errors.Join(err, dropErr)
	}
	if pinot.HasStatus(err, http.StatusBadRequest) {
		return invalid("%s; check the column list and the tenants", strings.ReplaceAll(err.Error(), view.Storage.Table.Bare(), view.Name.Bare()))
	}
	return err
}
