package pipeline

import (
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/sql"
	"decant/rewrite"
)

// Query is a request's SQL, parsed once, with what else bears on its answer.
type Query struct {
	SQL, QueryOptions string
	Caller            pinot.Identity
	Route             plan.Route

	// Script and Traits are nil if the SQL could not be parsed.
	Script *sql.Script
	Traits *sql.Traits
	// Request has no Select unless the query is basic.
	Request rewrite.Request
	// Tables are the tables and views that the query names. Table is the first, or nothing.
	Tables []pinot.TableName
	Table  pinot.TableName

	// Problem, a reason, is why no plan can answer the query, whatever the views.
	Problem error
	// onlyNotBasic says that the query has no other Problem than that, so that plans may answer its blocks.
	onlyNotBasic bool
	// requestProblem and multiStageRoute are what Take was given beside the script.
	requestProblem  error
	multiStageRoute bool
}

// Refuse rules out a plan, unless something else already has.
func (q *Query) Refuse(problem error) {
	if q.Problem == nil {
		q.Problem = problem
	}
}

// Take fills in what follows from the parser's outcome. The route may ask for the multi-stage engine.
func (q *Query) Take(script *sql.Script, failure error, multiStageRoute bool) {
	q.requestProblem = q.Problem
	q.multiStageRoute = multiStageRoute
	if failure != nil {
		q.Request.Options = rewrite.ReadOptions(nil, q.QueryOptions, multiStageRoute)
		q.Refuse(rewrite.NotBasic(failure))
		return
	}
	q.Script = script
	q.Traits = sql.TraitsOf(script.Query())
	q.Request.Options = rewrite.ReadOptions(script.Options, q.QueryOptions, multiStageRoute)
	for _, mention := range q.Traits.Tables {
		name, _ := pinot.ResolveName(mention.Table, q.Request.Database) // a contradiction names no table
		q.Tables = append(q.Tables, name)
	}
	if script.NotBasic == nil {
		q.Request.Select = script.Query()
		q.Table, _ = q.Request.Table()
		return
	}
	_, isQuery := script.Statement.(*sql.Select)
	q.onlyNotBasic = q.Problem == nil && isQuery && !script.Doubtful
	q.Refuse(rewrite.NotBasic(script.NotBasic))
	if len(q.Tables) > 0 {
		q.Table = q.Tables[0]
	}
}
