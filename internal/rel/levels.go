package rel

import (
	"slices"
	"strings"

	"decant/internal/sql"
)

// Levels lists a SELECT and the subqueries or common tables that it reads through,
// down to the one that names a table.
func Levels(s *sql.Select) (levels []*sql.Select, ok bool) {
	var visible []sql.CommonTable
	for s.From != nil && len(levels) < maxDepth {
		levels = append(levels, s)
		visible = slices.Concat(visible, s.With)
		if s.From.Query != nil {
			s = s.From.Query
			continue
		}
		defined := -1
		for i, common := range visible {
			if s.From.Table.Database.Text == "" && strings.EqualFold(common.Name.Text, s.From.Table.Name.Text) {
				defined = i
			}
		}
		if defined < 0 {
			return levels, true
		}
		s = visible[defined].Query
		visible = visible[:defined]
	}
	return nil, false
}

// Refiltered is s with one filter on its table in place of all its own. Its reply
// has the names and types that Pinot would give s.
func Refiltered(s *sql.Select, filter sql.Expr) *sql.Select {
	levels, _ := Levels(s)
	var refilter func(*sql.Select) *sql.Select
	refilter = func(level *sql.Select) *sql.Select {
		if level == nil {
			return nil
		}
		out := *level
		if level == levels[len(levels)-1] {
			out.Where = filter
		} else if slices.Contains(levels, level) {
			out.Where = nil
		}
		if level.From != nil {
			from := *level.From
			from.Query = refilter(from.Query)
			out.From = &from
		}
		out.With = slices.Clone(level.With)
		for i := range out.With {
			out.With[i].Query = refilter(out.With[i].Query)
		}
		return &out
	}
	return refilter(s)
}
