package catalog

import "decant/internal/sql"

// Unstored gives the expressions that stand for columns which a storage table lacks, by the columns' names.
type Unstored map[string]sql.Expr

// Restate is a query of the storage table, with those expressions in their columns' places.
func (u Unstored) Restate(s *sql.Select) *sql.Select {
	if len(u) == 0 {
		return s
	}
	restate := func(e sql.Expr) sql.Expr {
		return sql.Replace(e, func(e sql.Expr) sql.Expr {
			if column, ok := e.(*sql.Column); ok {
				return u[column.Name.Text]
			}
			return nil
		})
	}
	return s.MapClauses(restate)
}
