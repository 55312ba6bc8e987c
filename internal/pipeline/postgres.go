package pipeline

import (
	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/rel/postgres"
	"decant/internal/sql"
)

// A query that names a view never reaches Pinot as it was typed, so it may have PostgreSQL's spellings.
// Any other is Pinot's to read, and is left alone.

// findViews gives the views that a query names. One that Pinot's grammar refuses is read again as PostgreSQL's.
func findViews(snapshot *catalog.Snapshot, q *Query) []*catalog.Entry {
	if q.Script != nil || len(snapshot.Views)+len(snapshot.Plain) == 0 {
		return viewsNamed(snapshot, q)
	}
	script, err := sql.ParsePostgres(q.SQL)
	if err != nil || script.Query() == nil {
		return nil
	}
	lenient := q.retaken(script)
	named := viewsNamed(snapshot, lenient)
	if len(named) > 0 {
		*q = *lenient
	}
	return named
}

// translate gives a query that names views Pinot's spellings.
func (p *Pipeline) translate(snapshot *catalog.Snapshot, q *Query) error {
	translation, err := postgres.Translate(q.Script.Query(), func(written sql.TableName) []pinot.Field {
		name, _ := pinot.ResolveName(written, q.Request.Database) // a contradiction names nothing
		bare, _ := name.SplitType()
		if table := p.Monitor.Table(bare); snapshot.Object(name) == nil && table != nil && table.Inventory != nil && table.Inventory.Table != nil {
			return table.Inventory.Table.Schema.Fields()
		}
		return snapshot.Fields(name)
	})
	if err != nil {
		return refusal.Invalid.Errorf("%v", err)
	}
	if !q.Script.Postgres && translation.Query.String() == q.Script.Query().String() {
		return nil
	}
	translated := &sql.Script{Options: q.Script.Options, Statement: translation.Query}
	if explain, ok := q.Script.Statement.(*sql.Explain); ok {
		translated.Statement = &sql.Explain{Keywords: explain.Keywords, Query: translation.Query}
	}
	script, err := sql.Parse(translated.String())
	if err != nil {
		return refusal.Invalid.Errorf("the query has no translation for Pinot: %v, in %v", err, translated)
	}
	*q = *q.retaken(script)
	return nil
}

// retaken is the query as it would be if the parser had given another script.
func (q *Query) retaken(script *sql.Script) *Query {
	other := &Query{SQL: q.SQL, QueryOptions: q.QueryOptions, Caller: q.Caller, Route: q.Route, Request: q.Request, Problem: q.requestProblem}
	other.Request.Select = nil
	other.Take(script, nil, q.multiStageRoute)
	return other
}
