package ddl

import (
	"context"
	"errors"
	"fmt"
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

// authorize checks a new view's name, and the caller's rights over it and over what it reads.
func (x *Executor) authorize(ctx context.Context, request Request, s *sql.CreateView) (pinot.TableName, []input, error) {
	name, err := pinot.ResolveName(s.Name, request.Database)
	if err != nil {
		return "", nil, invalid("%v", err)
	}
	if _, half := name.SplitType(); !viewName.MatchString(string(name)) || half != "" || catalog.NamesStorage(string(name)) {
		return "", nil, invalid("%q cannot name a view; use letters, digits, _ and -, with no _OFFLINE or _REALTIME at the end", name)
	}
	inputs, err := x.inputs(ctx, request, s.QueryText, name)
	if err != nil {
		return "", nil, err
	}
	return name, inputs, x.may(ctx, request.Caller, pinot.MayCreate, name)
}

func (x *Executor) create(ctx context.Context, request Request, s *sql.CreateView) (*Result, error) {
	before := x.Catalog.Snapshot()
	name, inputs, err := x.authorize(ctx, request, s)
	if err != nil {
		return nil, err
	}
	old := x.Catalog.Snapshot().Object(name)
	if old != nil && (!s.OrReplace || old.Plain != s.Plain) {
		return x.existing(ctx, request, s, name)
	}
	if table, err := x.tableNamed(ctx, name); err != nil {
		return nil, err
	} else if table != "" {
		return nil, invalid("a table named %s exists; give the view another name", table)
	}
	view, warnings, err := x.compile(ctx, s, name, inputs)
	verb, store := tense(request, "Created", "Would create"), x.store
	if err == nil && old != nil {
		verb, store, err = tense(request, "Replaced", "Would replace"), x.replace, x.succeed(ctx, request, view, old)
	}
	if err == nil && !request.DryRun {
		err = store(ctx, view, before.Upstream(view))
	}
	if errors.Is(err, catalog.ErrExists) {
		return x.existing(ctx, request, s, name)
	} else if err != nil {
		return nil, err
	}
	result := created(request, s, view, verb+" "+kind(s.Plain)+" %s.")
	if result.Reply.Warnings = warnings; !request.DryRun {
		result.Status = http.StatusCreated
	}
	for _, warning := range warnings {
		result.Rows = append(result.Rows, []pinot.Value{pinot.Text("Warning: " + warning)})
	}
	return result, nil
}

func created(request Request, s *sql.CreateView, view *catalog.View, message string) *Result {
	result := about(operation("CREATE", s.Plain), view.Name, message, view.Name)
	if result.Reply.DryRun, result.Reply.IfNotExists = &request.DryRun, &s.IfNotExists; view.Plain {
		return result
	}
	schema, config := view.DeclaredSchema(), view.DeclaredConfig()
	result.Reply.Schema, result.Reply.TableConfig = &schema, &config
	return result
}

func (x *Executor) existing(ctx context.Context, request Request, s *sql.CreateView, name pinot.TableName) (*Result, error) {
	view := x.Catalog.Snapshot().Object(name)
	switch {
	case view != nil && view.Plain != s.Plain:
		return nil, refuse(http.StatusConflict, "a %s named %s exists; drop it first, or choose another name", kind(view.Plain), name)
	case view == nil || s.OrReplace:
		return nil, refuse(http.StatusConflict, "another statement is changing %s; send this one again", name)
	case !s.IfNotExists:
		return nil, refuse(http.StatusConflict, "%s %s already exists; drop it first, add OR REPLACE, or choose another name", kind(s.Plain), name)
	}
	return created(request, s, view.View, capital(kind(s.Plain))+" %s already exists; nothing was created."), x.maySeeView(ctx, request.Caller, view)
}

// compile makes a view that rewriting can use if the definition allows it, and else a general one.
func (x *Executor) compile(ctx context.Context, s *sql.CreateView, name pinot.TableName, inputs []input) (view *catalog.View, warnings []string, err error) {
	query, first := s.Query, inputs[0]
	why := unmergeable{invalid("it is not one SELECT from one whole table")}
	tried := !s.Plain && len(inputs) == 1 && first.table != nil && !first.partial && !s.NotBasic && query.With == nil && query.From.Query == nil
	if tried {
		view, warnings, err = x.compileMergeable(ctx, s, name, first.name)
	}
	if !tried || errors.As(err, &why) {
		view, warnings, err = x.compileGeneral(ctx, s, name, inputs)
		if tried && err == nil {
			warnings = append(warnings, fmt.Sprintf("the view is read only by name, and no query is rewritten to it: %v", why))
		} else if tried && StatusOf(err) == http.StatusBadRequest && strings.Contains(err.Error(), cannotRun) {
			err = invalid("%v; and %v", why, err)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if !s.Plain {
		if err := x.checkExposure(ctx, inputs); err != nil {
			return nil, nil, err
		}
	}
	return view, warnings, x.checkBucketCount(ctx, view)
}

func (x *Executor) compileMergeable(ctx context.Context, s *sql.CreateView, name, base pinot.TableName) (*catalog.View, []string, error) {
	target, err := x.target(ctx, name, base)
	if err != nil {
		return nil, nil, err
	}
	prober := &prober{client: x.Client, table: base}
	target.TypesOf = func(keys []sql.Expr) ([]pinot.DataType, error) { return prober.types(ctx, keys) }
	view, warnings, err := Compile(s, target)
	if err == nil {
		err = prober.validate(ctx, view)
	}
	return view, warnings, err
}

// target waits until the brokers know a view's tables, and describes the first.
func (x *Executor) target(ctx context.Context, name pinot.TableName, tables ...pinot.TableName) (Target, error) {
	target := Target{Name: name, Catalog: x.Catalog.ID(), Now: timerange.At(x.Now())}
	cluster, err := x.Monitor.Cluster(ctx)
	if err == nil {
		target.Base, err = x.Client.Table(ctx, tables[0])
	}
	for i := 0; err == nil && i < len(tables); i++ {
		err = (&prober{client: x.Client, table: tables[i]}).awaitRoute(ctx)
	}
	if err == nil {
		target.Settings, err = x.settings(ctx, cluster, target.Base)
	}
	return target, err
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
func (x *Executor) store(ctx context.Context, view *catalog.View, reads []*catalog.Entry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := x.Catalog.Create(ctx, view, reads...); err != nil || view.Plain {
		return err
	}
	err := x.Refresher.Storage.Create(ctx, view)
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
