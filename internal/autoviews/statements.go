package autoviews

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"decant/catalog"
	"decant/internal/autoviews/policy"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// Run makes a Manager a ddl.Extension.
func (m *Manager) Run(ctx context.Context, request statement.Request, parsed sql.Statement) (*statement.Result, error) {
	switch s := parsed.(type) {
	case *sql.ShowAutomatic:
		overview, err := m.Overview(ctx, request.Caller)
		if err != nil {
			return nil, err
		}
		if s.Decisions {
			return overview.decisionsTable(), nil
		}
		return overview.viewsTable(), nil
	case *sql.AlterAutomatic:
		return m.rule(ctx, request, s)
	}
	return nil, nil
}

func (o *Overview) table(operation string, columns ...string) *statement.Result {
	result := &statement.Result{Columns: columns, Reply: statement.Reply{Operation: operation, TableNames: []string{}}}
	result.Reply.Message = fmt.Sprintf("Automatic views are on, with a budget of %v.", o.Budget)
	if o.Budget == 0 {
		result.Reply.Message = "Automatic views are off; start Decant with --auto-views and a size."
	}
	return result
}

func (o *Overview) viewsTable() *statement.Result {
	result := o.table("SHOW_AUTOMATIC_VIEWS", "name", "baseTable", "state", "diskBytes", "dailySavingMs", "dailyCostMs")
	for _, view := range o.Views {
		result.Reply.TableNames = append(result.Reply.TableNames, string(view.Name))
		result.Rows = append(result.Rows, []pinot.Value{
			pinot.Text(string(view.Name)), pinot.Text(string(view.Table)), pinot.Text(string(view.State)),
			pinot.Whole(int64(view.Bytes)), pinot.Whole(int64(view.DailySaving)), pinot.Whole(int64(view.DailyCost)),
		})
	}
	return result
}

func (o *Overview) decisionsTable() *statement.Result {
	result := o.table("SHOW_AUTOMATIC_DECISIONS", "time", "action", "view", "baseTable", "reason", "statement", "shapes")
	for _, d := range o.Decisions {
		var row []pinot.Value
		for _, cell := range []string{
			d.At.String(), string(d.Action), string(d.View), string(d.Table), d.Why(), d.Statement, strings.Join(d.Shapes, "\n"),
		} {
			row = append(row, pinot.Text(cell))
		}
		result.Rows = append(result.Rows, row)
	}
	return result
}

// ruling is what a sql.Ruling takes and does.
type ruling struct {
	right     pinot.Right
	done, dry string
}

var rulings = map[sql.Ruling]ruling{
	sql.Keep:   {pinot.MayCreate, "Kept view %s, which Decant will no longer drop.", "Would keep view %s."},
	sql.Forbid: {pinot.MayDelete, "Dropped view %s, and forbade it.", "Would drop view %s, and forbid it."},
	sql.Allow:  {pinot.MayCreate, "Allowed view %s again.", "Would allow view %s again."},
}

// rule runs ALTER AUTOMATIC VIEW.
func (m *Manager) rule(ctx context.Context, request statement.Request, s *sql.AlterAutomatic) (*statement.Result, error) {
	if request.ReadOnly {
		return nil, refusal.Invalid.Errorf("this statement changes something; send it with POST")
	}
	name, err := pinot.ResolveName(s.Name, request.Database)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	if err := m.Refresher.Storage.Auditor.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	find := m.findView
	if s.Ruling == sql.Allow {
		find = m.findBan
	}
	name, act, err := find(ctx, request.Caller, name, s.Ruling)
	if err != nil {
		return nil, err
	}
	if err := m.Rights.Of(request.Caller).MayChange(ctx, rulings[s.Ruling].right, name); err != nil {
		return nil, err
	}
	message := rulings[s.Ruling].dry
	if !request.DryRun {
		message = rulings[s.Ruling].done
		err = act()
	}
	if errors.Is(err, catalog.ErrChanged) || errors.Is(err, catalog.ErrNotFound) {
		return nil, refusal.Conflict.Errorf("view %s was changed or dropped meanwhile; see SHOW AUTOMATIC DECISIONS", name)
	}
	if err != nil {
		return nil, err
	}
	message = fmt.Sprintf(message, name)
	return &statement.Result{
		Columns: []string{"message"}, Rows: [][]pinot.Value{{pinot.Text(message)}},
		Reply: statement.Reply{Operation: "ALTER_AUTOMATIC_VIEW", Message: message, DryRun: &request.DryRun},
	}, nil
}

// findView gives the name of an automatic view that the caller may see, and the act that keeps or forbids it.
func (m *Manager) findView(ctx context.Context, caller pinot.Identity, name pinot.TableName, ruling sql.Ruling) (pinot.TableName, func() error, error) {
	view, err := m.Rights.Of(caller).Find(ctx, name)
	if err != nil {
		return "", nil, err
	}
	if !view.Automatic() {
		return "", nil, refusal.Invalid.Errorf("view %s is a user's, which Decant never drops; DROP MATERIALIZED VIEW drops it", view.Name)
	}
	if ruling == sql.Keep {
		return view.Name, func() error {
			if err := m.Catalog.Keep(ctx, view.ID); err != nil {
				return err
			}
			return m.note(ctx, policy.Keep, view.Name, view.Base, "A user has kept it.")
		}, nil
	}
	if claim := claimOn(view, m.Catalog.Snapshot()); claim != "" {
		return "", nil, refusal.Conflict.Errorf("view %s is becoming a user's, since %s; DROP MATERIALIZED VIEW drops it", view.Name, claim)
	}
	return view.Name, func() error { return m.forbid(ctx, view, "A user has forbidden it.") }, nil
}

// findBan is findView for a view that is forbidden, and the act that allows it.
func (m *Manager) findBan(ctx context.Context, caller pinot.Identity, name pinot.TableName, _ sql.Ruling) (pinot.TableName, func() error, error) {
	ledger, _, err := read[policy.Ledger](ctx, m.books, ledgerKey)
	if err != nil {
		return "", nil, cannotRead(err)
	}
	notForbidden := refusal.NotFound.Errorf("no view named %s is forbidden; SHOW AUTOMATIC VIEWS lists those that are", name)
	ban := ledger.Ban(name)
	if ban == nil {
		return "", nil, notForbidden
	}
	visible, err := m.Rights.Of(caller).TableFilter(ctx)(ban.Table)
	if err != nil {
		return "", nil, err
	}
	if !visible {
		return "", nil, notForbidden
	}
	return ban.Name, func() error { return m.note(ctx, policy.Allow, ban.Name, ban.Table, "A user has allowed it again.") }, nil
}
