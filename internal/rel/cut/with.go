package cut

import (
	"slices"

	"decant/internal/sql"
)

// maxAdded bounds the text that a query may gain when its common tables are written out.
const maxAdded = 1 << 20

// withoutCommonTables copies a query, with a subquery in the place of each name that WITH defines.
// Pinot does the same, so each mention may get other conditions from above.
func withoutCommonTables(query *sql.Select) (*sql.Select, error) {
	if len(sql.TraitsOf(query).Recased) > 0 {
		return nil, unsupported("WITH defines a name in another letter case than FROM gives it")
	}
	copied := sql.Walk(query, sql.Visitor{})
	var selects []*sql.Select
	sql.Walk(copied, sql.Visitor{Query: func(s *sql.Select) { selects = append(selects, s) }})

	// Inner and later definitions go first, so that no name is left for them to capture.
	added := 0
	for _, s := range slices.Backward(selects) {
		if s.Recursive {
			return nil, unsupported("the query has WITH RECURSIVE")
		}
		defined := s.With
		s.With = nil
		for _, common := range slices.Backward(defined) {
			*s = *writeOut(s, common, &added)
		}
		if added > maxAdded {
			return nil, unsupported("with its common tables written out, the query gains over %d bytes", maxAdded)
		}
	}
	return copied, nil
}

// writeOut puts a copy of a common table in the place of each mention, and counts the text that this adds.
func writeOut(s *sql.Select, common sql.CommonTable, added *int) *sql.Select {
	if *added > maxAdded {
		return s
	}
	length := len(common.Query.String())
	return sql.Walk(s, sql.Visitor{Table: func(mention *sql.Source, _ sql.Scope) *sql.Source {
		if mention.Table.Database.Text != "" || mention.Table.Name.Text != common.Name.Text || *added > maxAdded {
			return nil
		}
		*added += length
		source := &sql.Source{Query: sql.Walk(common.Query, sql.Visitor{}), Alias: mention.Name(), Columns: mention.Columns}
		if source.Columns == nil {
			source.Columns = common.Columns
		}
		return source
	}})
}
