// Package ddl compiles and runs Decant's own statements.
package ddl

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/refresh"
	"decant/rewrite"
)

// Executor runs statements.
type Executor struct {
	Client    *pinot.Client
	Catalog   *catalog.Catalog
	Monitor   *freshness.Monitor
	Refresher *refresh.Refresher
	Access    *access.Checker
	// Decide plans a query as the query endpoint would.
	Decide func(context.Context, rewrite.Request) *rewrite.Decision
	Now    func() time.Time

	Extensions []Extension
}

// Request is a statement and who sent it.
type Request struct {
	SQL      string
	Caller   pinot.Identity
	Database string // the header
	DryRun   bool
	// ReadOnly refuses the statements that change something, as a GET must.
	ReadOnly bool
	// QueryOptions and MultiStageRoute are what EXPLAIN REWRITE plans with.
	QueryOptions    string
	MultiStageRoute bool
}

// Result is a statement's outcome, as a Reply for /sql/ddl and as a table for the
// query routes.
type Result struct {
	Status  int
	Reply   Reply
	Columns []string
	Rows    [][]pinot.Value
}

// Types gives the types of the Columns. Those that count buckets or milliseconds are numbers.
func (r *Result) Types() []pinot.DataType {
	types := make([]pinot.DataType, len(r.Columns))
	for i, name := range r.Columns {
		if types[i] = pinot.String; strings.HasSuffix(name, "Buckets") || strings.HasSuffix(name, "Ms") {
			types[i] = pinot.Long
		}
	}
	return types
}

// Reply has the fields of Pinot's reply to a DDL statement.
type Reply struct {
	Operation     string             `json:"operation"`
	Message       string             `json:"message"`
	DryRun        *bool              `json:"dryRun,omitempty"`
	DatabaseName  string             `json:"databaseName,omitempty"`
	TableName     pinot.TableName    `json:"tableName,omitempty"`
	TableType     pinot.TableType    `json:"tableType,omitempty"`
	IfNotExists   *bool              `json:"ifNotExists,omitempty"`
	IfExists      *bool              `json:"ifExists,omitempty"`
	Schema        *pinot.Schema      `json:"schema,omitempty"`
	TableConfig   *pinot.TableConfig `json:"tableConfig,omitempty"`
	Warnings      []string           `json:"warnings,omitempty"`
	DeletedTables []pinot.TableName  `json:"deletedTables,omitzero"`
	TableNames    []string           `json:"tableNames,omitzero"`
	DDL           string             `json:"ddl,omitempty"`
	Plan          []rewrite.Step     `json:"plan,omitempty"`
}

// Error is a refused statement, with the status that /sql/ddl gives it.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

// StatusOf is the HTTP status for an error of an Executor.
func StatusOf(err error) int {
	var refused *Error
	switch {
	case errors.As(err, &refused):
		return refused.Status
	case errors.Is(err, catalog.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, catalog.ErrExists), errors.Is(err, catalog.ErrRead), errors.Is(err, catalog.ErrInputGone), errors.Is(err, catalog.ErrBehind):
		return http.StatusConflict
	case errors.Is(err, catalog.ErrCycle):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// maxLength is the longest statement, as in Pinot.
const maxLength = 262_144

// Run runs one statement.
func (x *Executor) Run(ctx context.Context, request Request) (*Result, error) {
	script, err := sql.Parse(request.SQL)
	if err != nil {
		return nil, invalid("%v", err)
	}
	if explain, ok := script.Statement.(*sql.ExplainRewrite); ok {
		return x.explain(ctx, request, script, explain)
	}
	if len(request.SQL) > maxLength {
		return nil, invalid("the statement is longer than %d bytes", maxLength)
	}
	adoptOptions(script)
	if err := x.sync(ctx); err != nil {
		return nil, err
	}
	return x.dispatch(ctx, request, script.Statement)
}

// sync takes in what other instances have done.
func (x *Executor) sync(ctx context.Context) error {
	if err := x.Catalog.Sync(ctx); err != nil {
		return refuse(http.StatusServiceUnavailable, "cannot read the catalog: %v", err)
	}
	return nil
}

func (x *Executor) dispatch(ctx context.Context, request Request, statement sql.Statement) (*Result, error) {
	if result, err := x.runExtension(ctx, request, statement); result != nil || err != nil {
		return result, err
	}
	switch s := statement.(type) {
	case *sql.ShowViews:
		return x.show(ctx, request, s)
	case *sql.ShowCreateView:
		return x.showCreate(ctx, request, s)
	case *sql.ShowIndexes:
		return x.showIndexes(ctx, request, s)
	case *sql.ShowCreateIndex:
		return x.showCreateIndex(ctx, request, s)
	case *sql.ExplainCreate:
		return x.explainCreate(ctx, request, s.Create)
	}
	if request.ReadOnly {
		return nil, invalid("this statement changes something; send it with POST")
	}
	if err := x.Refresher.Storage.Auditor.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	switch s := statement.(type) {
	case *sql.CreateView:
		return x.create(ctx, request, s)
	case *sql.DropView:
		return x.drop(ctx, request, s)
	case *sql.CreateIndex:
		return x.createIndex(ctx, request, s)
	case *sql.DropIndex:
		return x.dropIndex(ctx, request, s)
	case *sql.AlterView:
		return x.alter(ctx, request, s.Name, func(view *catalog.View) error { return alterProperties(view, s.Properties) })
	case *sql.PauseView:
		return x.alter(ctx, request, s.Name, func(view *catalog.View) error {
			view.Policy.Paused = !s.Resume
			return nil
		})
	case *sql.RefreshView:
		return x.refresh(ctx, request, s)
	}
	return nil, invalid("this route takes only statements about materialized views; send queries to /sql")
}

// about starts the result of a statement about one view.
func about(operation string, name pinot.TableName, format string, args ...any) *Result {
	message := fmt.Sprintf(format, args...)
	return &Result{
		Status: http.StatusOK, Columns: []string{"message"}, Rows: [][]pinot.Value{{pinot.Text(message)}},
		Reply: Reply{Operation: operation, Message: message, DatabaseName: name.Database(), TableName: name.With(pinot.Offline), TableType: pinot.Offline},
	}
}
