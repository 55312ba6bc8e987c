package ddl

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/pipeline"
	"decant/internal/plan"
	"decant/internal/sql"
	"decant/rewrite"
)

// explain says how the query endpoint would answer a query.
func (x *Executor) explain(ctx context.Context, request statement.Request, script *sql.Script, s *sql.ExplainRewrite) (*statement.Result, error) {
	query := &pipeline.Query{QueryOptions: request.QueryOptions, Caller: request.Caller, Request: rewrite.Request{Database: request.Database, Now: x.Now()}}
	query.Route = routeOf(request)
	query.Take(&sql.Script{Options: script.Options, Statement: s.Query, NotBasic: script.NotBasic, Postgres: script.Postgres}, nil, request.MultiStageRoute)

	// The pipeline checks the rights for a view that is named.
	caller := x.Rights.Of(request.Caller)
	if query.Request.Select != nil && query.Table != "" && x.Catalog.Snapshot().Object(query.Table) == nil {
		if err := caller.MayRead(ctx, query.Table); err != nil {
			return nil, err
		}
	}
	// A view may read other tables besides the query's.
	visible := func(name pinot.TableName) bool {
		view := x.Catalog.Snapshot().Named(name)
		return view != nil && caller.MaySeeView(ctx, view) == nil
	}
	steps, err := x.Pipeline.Explain(ctx, query, s.Analyze, visible)
	if err != nil {
		return nil, err
	}
	result := explained("EXPLAIN_REWRITE", steps)
	if s.Analyze {
		addMeasures(result, steps)
	}
	return result, nil
}

// addMeasures gives the table a column for each step's rows and one for its time, which are empty unless it is a node that ran.
func addMeasures(result *statement.Result, steps []plan.Step) {
	result.Columns = append(result.Columns, "rows", "time")
	for i, step := range steps {
		var rows, took string
		if step.Run != nil {
			rows = strconv.Itoa(step.Run.Rows)
			took = fmt.Sprintf("%.3f ms", step.Run.Millis)
		}
		result.Rows[i] = append(result.Rows[i], pinot.Text(rows), pinot.Text(took))
	}
}

// routeOf is how the query would reach a broker, if it had been sent in the statement's place.
func routeOf(request statement.Request) plan.Route {
	route := plan.Route{Path: "/query/sql"}
	if request.MultiStageRoute {
		route.Path = "/query"
	}
	if request.QueryOptions != "" {
		options, _ := json.Marshal(request.QueryOptions) // a string always marshals
		route.Fields = map[string]json.RawMessage{"queryOptions": options}
	}
	return route
}
