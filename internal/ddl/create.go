package ddl

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

var viewName = regexp.MustCompile(`^([\w-]+\.)?[\w-]{1,120}$`)

// authorize checks a new view's name, and the caller's rights over it and over what it reads.
func (x *Executor) authorize(ctx context.Context, request statement.Request, s *sql.CreateView) (pinot.TableName, []define.Input, error) {
	name, err := pinot.ResolveName(s.Name, request.Database)
	if err != nil {
		return "", nil, invalid("%v", err)
	}
	_, half := name.SplitType()
	if !viewName.MatchString(string(name)) || half != "" || catalog.NamesStorage(string(name)) {
		return "", nil, invalid("%q cannot name a view; use letters, digits, _ and -, with no _OFFLINE or _REALTIME at the end", name)
	}
	inputs, err := x.findInputs(ctx, request, s, name)
	if err != nil {
		return "", nil, err
	}
	return name, inputs, x.Rights.Of(request.Caller).MayChange(ctx, pinot.MayCreate, name)
}

func (x *Executor) create(ctx context.Context, request statement.Request, s *sql.CreateView) (*statement.Result, error) {
	before := x.Catalog.Snapshot()
	name, inputs, err := x.authorize(ctx, request, s)
	if err != nil {
		return nil, err
	}
	old := x.Catalog.Snapshot().Object(name)
	if old != nil && (!s.OrReplace || old.Plain != s.Plain) {
		return x.existing(ctx, request, s, name)
	}
	table, err := x.Client.FindTable(ctx, name)
	if err != nil {
		return nil, err
	}
	if table != "" {
		return nil, invalid("a table named %s exists; give the view another name", table)
	}
	compiled, err := x.compile(ctx, s, name, inputs)
	if err != nil {
		return nil, err
	}
	view := compiled.View
	if view.Automatic() && !request.ByDecant {
		return nil, invalid("only Decant sets the property %s, on views that it may drop again; leave it out", catalog.AutomaticProperty)
	}
	var result *statement.Result
	if old != nil {
		result, err = x.replace(ctx, replacement{request: request, statement: s, old: old, view: view, reads: before.Upstream(view)})
	} else {
		result, err = x.createNew(ctx, request, s, view, before.Upstream(view))
	}
	if errors.Is(err, catalog.ErrExists) {
		return x.existing(ctx, request, s, name)
	}
	if err != nil {
		return nil, err
	}
	if result.Reply.Change == statement.Unchanged {
		return result, nil
	}
	result.Reply.Warnings = compiled.Warnings
	for _, warning := range compiled.Warnings {
		result.Rows = append(result.Rows, []pinot.Value{pinot.Text("Warning: " + warning)})
	}
	return result, nil
}

func (x *Executor) createNew(ctx context.Context, request statement.Request, s *sql.CreateView, view *catalog.View, reads []*catalog.Entry) (*statement.Result, error) {
	result := created(request, s, view, tense(request, "Created", "Would create")+" "+kind(s.Plain)+" %s.")
	result.Reply.Change = statement.New
	if request.DryRun {
		return result, nil
	}
	result.Created = true
	return result, x.store(ctx, view, reads)
}

func created(request statement.Request, s *sql.CreateView, view *catalog.View, message string) *statement.Result {
	result := about(operation("CREATE", s.Plain), view.Name, message, view.Name)
	result.Reply.DryRun = &request.DryRun
	result.Reply.IfNotExists = &s.IfNotExists
	if view.Plain {
		return result
	}
	result.Reply.Schema = new(view.DeclaredSchema())
	result.Reply.TableConfig = new(view.DeclaredConfig())
	return result
}

func (x *Executor) existing(ctx context.Context, request statement.Request, s *sql.CreateView, name pinot.TableName) (*statement.Result, error) {
	view := x.Catalog.Snapshot().Object(name)
	switch {
	case view != nil && view.Plain != s.Plain:
		return nil, refusal.Conflict.Errorf("a %s named %s exists; drop it first, or choose another name", kind(view.Plain), name)
	case view == nil || s.OrReplace:
		return nil, refusal.Conflict.Errorf("another statement is changing %s; send this one again", name)
	case !s.IfNotExists:
		return nil, refusal.Conflict.Errorf("%s %s already exists; drop it first, add OR REPLACE, or choose another name", kind(s.Plain), name)
	}
	return created(request, s, view.View, capital(kind(s.Plain))+" %s already exists; nothing was created."), x.Rights.Of(request.Caller).MaySeeView(ctx, view)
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
	dropErr := x.Refresher.Drop(undo, view)
	if dropErr != nil {
		return errors.Join(err, dropErr)
	}
	if pinot.HasStatus(err, http.StatusBadRequest) {
		return invalid("%s; check the column list and the tenants", strings.ReplaceAll(err.Error(), view.Storage.Table.Bare(), view.Name.Bare()))
	}
	return err
}
