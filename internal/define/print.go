package define

import (
	"maps"
	"slices"

	"decant/catalog"
	"decant/internal/sql"
)

// Statement is the CREATE statement that makes the view as it is now.
func Statement(view *catalog.View) string {
	create := &sql.CreateView{Plain: view.Plain, Name: view.Name.AsWritten(), Refresh: view.Refresh, QueryText: view.Query}
	for _, name := range view.NotNull {
		create.NotNull = append(create.NotNull, sql.Name(name))
	}
	for _, column := range view.Columns {
		field, _ := view.Storage.Schema.Field(column.Name)
		element, isArray := column.Type.Element()
		def := sql.ColumnDef{Name: sql.Name(column.Name), Type: string(element), Array: isArray, Role: column.Role, Format: field.Format, Granularity: field.Granularity}
		def.Default, _ = column.Default.Expr.(*sql.Literal)
		create.Columns = append(create.Columns, def)
	}
	for _, key := range slices.Sorted(maps.Keys(view.Properties)) {
		create.Properties = append(create.Properties, sql.Property{Key: key, Value: view.Properties[key]})
	}
	return create.String() + ";"
}

// IndexStatement is the CREATE statement that makes one of a view's indexes.
func IndexStatement(view *catalog.View, index catalog.Index) string {
	create := &sql.CreateIndex{Name: sql.Name(index.Name), View: view.Name.AsWritten()}
	for _, column := range index.Columns {
		create.Columns = append(create.Columns, sql.Name(column))
	}
	return create.String() + ";"
}

// Statements gives a view's CREATE statement, and then those for its indexes and its pause.
func Statements(view *catalog.View) []string {
	statements := []string{Statement(view)}
	for _, index := range view.Indexes {
		statements = append(statements, IndexStatement(view, index))
	}
	if view.Policy.Paused {
		statements = append(statements, (&sql.PauseView{Name: view.Name.AsWritten()}).String()+";")
	}
	return statements
}
