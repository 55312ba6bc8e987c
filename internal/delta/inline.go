package delta

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"decant/internal/sql"
)

// mostMentions bounds the work on plain views and WITH queries that name each other many times over.
const mostMentions = 200

// inliner puts a subquery of its own in the place of each mention of a plain view or a WITH query,
// since each mention may need other rows.
type inliner struct {
	resolve  Resolver
	mentions int
	err      error
}

// commonTable is a WITH query, with those that it can see.
type commonTable struct {
	sql.CommonTable
	visible map[string]commonTable
}

// writeOut gives a query that names only inputs, and in which no two places share a node.
func writeOut(query *sql.Select, resolve Resolver) (*sql.Select, error) {
	in := &inliner{resolve: resolve}
	flat := in.query(query, map[string]commonTable{})
	return flat, in.err
}

// query takes the WITH queries that are visible, by their names in lower case.
func (in *inliner) query(query *sql.Select, visible map[string]commonTable) *sql.Select {
	body := *query
	body.With = nil
	for _, table := range query.With {
		earlier := visible
		visible = maps.Clone(earlier)
		visible[strings.ToLower(table.Name.Text)] = commonTable{table, earlier}
	}
	return sql.Walk(&body, sql.Visitor{Table: func(mention *sql.Source, scope sql.Scope) *sql.Source {
		in.mentions++
		switch {
		case in.mentions > mostMentions:
			in.err = fmt.Errorf("with its views written out, the query names more than %d tables", mostMentions)
		case !scope.Empty():
			in.err = errors.New("a subquery has a WITH of its own")
		}
		if in.err != nil {
			return nil
		}
		return in.subquery(mention, visible)
	}})
}

// subquery gives what stands in the place of a name, or nil if that is an input.
func (in *inliner) subquery(mention *sql.Source, visible map[string]commonTable) *sql.Source {
	source := &sql.Source{Alias: mention.Name(), Columns: mention.Columns}
	table, common := visible[strings.ToLower(mention.Table.Name.Text)]
	if !common || mention.Table.Database.Text != "" {
		_, plain := in.resolve(mention.Table)
		if plain == nil {
			return nil
		}
		source.Query = in.query(plain, map[string]commonTable{})
		return source
	}
	if table.Name.Text != mention.Table.Name.Text {
		in.err = fmt.Errorf("WITH defines %s in another letter case", mention.Table.Name.Text)
	}
	source.Query = in.query(table.Query, table.visible)
	if source.Columns == nil {
		source.Columns = table.Columns
	}
	return source
}
