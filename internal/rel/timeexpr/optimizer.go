package timeexpr

import (
	"slices"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// CheckFilter fails if a filter compares a rounded time, of any column, in a way
// that Pinot may answer inexactly.
func CheckFilter(filter sql.Expr, schema *pinot.Schema, dialect Dialect) (err error) {
	sql.Find(filter, func(e sql.Expr) bool {
		comparison, ok := e.(*sql.Operation)
		if !ok || !comparison.Op.Compares() || !slices.ContainsFunc(comparison.Args[:2], roundedByOptimizer) {
			return false
		}
		sql.Find(comparison, func(e sql.Expr) bool {
			if name, ok := e.(*sql.Column); ok {
				field, _ := schema.Field(name.Name.Text)
				column, unformatted := ColumnOf(field)
				if unformatted != nil {
					column = Column{Name: field.Name, Type: field.Type, Unit: pinot.Millis}
				}
				_, err = column.Compare(comparison, dialect)
			}
			return err != nil
		})
		return err != nil
	})
	return err
}
