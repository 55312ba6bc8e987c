package catalog

import "decant/internal/pinot"

// Fields describes the columns that a query sees in a view, plain or not. It gives none if there is no such view.
func (s *Snapshot) Fields(name pinot.TableName) []pinot.Field {
	view := s.Object(name)
	if view == nil {
		return nil
	}
	var fields []pinot.Field
	for _, column := range view.outputs() {
		field := pinot.Field{Name: column.Name, Type: column.Type}
		if stored, found := view.Storage.Schema.Field(column.Name); found {
			field.Format = stored.Format
		}
		fields = append(fields, field)
	}
	return fields
}
