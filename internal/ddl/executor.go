// Package ddl runs Decant's own statements. Package define compiles their definitions, and
// package rights says who may send them.
package ddl

import (
	"context"
	"log/slog"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access/rights"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/pipeline"
	"decant/internal/refusal"
	"decant/internal/report"
	"decant/internal/sql"
	"decant/refresh"
)

// Executor runs statements.
type Executor struct {
	Client    *pinot.Client
	Catalog   *catalog.Catalog
	Monitor   *freshness.Monitor
	Refresher *refresh.Refresher
	Rights    *rights.Guard
	// Pipeline explains how a query is answered.
	Pipeline *pipeline.Pipeline
	// Reports says how views stand.
	Reports *report.Reporter
	Now     func() time.Time
	Log     *slog.Logger

	Extensions []Extension
}

// maxLength is the longest statement, as in Pinot.
const maxLength = 262_144

// Run runs one statement.
func (x *Executor) Run(ctx context.Context, request statement.Request) (*statement.Result, error) {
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
	define.AdoptOptions(script)
	if err := x.sync(ctx); err != nil {
		return nil, err
	}
	result, err := x.dispatch(ctx, request, script.Statement)
	if script.Kind.ChangesViews() {
		x.logChange(request, script.Statement, result, err)
	}
	return result, err
}

// sync takes in what other instances have done.
func (x *Executor) sync(ctx context.Context) error {
	if err := x.Catalog.Sync(ctx); err != nil {
		return refusal.Unavailable.Errorf("cannot read the catalog: %v", err)
	}
	return nil
}

func (x *Executor) dispatch(ctx context.Context, request statement.Request, parsed sql.Statement) (*statement.Result, error) {
	result, err := x.runExtension(ctx, request, parsed)
	if result != nil || err != nil {
		return result, err
	}
	switch s := parsed.(type) {
	case *sql.ShowViews:
		return x.show(ctx, request, s)
	case *sql.Describe:
		return x.describe(ctx, request, s)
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
	switch s := parsed.(type) {
	case *sql.CreateView:
		return x.create(ctx, request, s)
	case *sql.DropView:
		return x.drop(ctx, request, s)
	case *sql.CreateIndex:
		return x.createIndex(ctx, request, s)
	case *sql.DropIndex:
		return x.dropIndex(ctx, request, s)
	case *sql.AlterView:
		return x.alterProperties(ctx, request, s)
	case *sql.PauseView:
		return x.pause(ctx, request, s)
	case *sql.RefreshView:
		return x.refresh(ctx, request, s)
	}
	return nil, invalid("this route takes only statements about materialized views; send queries to /sql")
}

func invalid(format string, args ...any) error { return refusal.Invalid.Errorf(format, args...) }
