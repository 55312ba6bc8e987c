package define

import (
	"slices"

	"decant/catalog"
	"decant/internal/rel"
)

// Indexable finds a declared column that Pinot can index.
func Indexable(view *catalog.View, name string) (*catalog.Column, error) {
	column := view.Column(name)
	switch {
	case column == nil:
		return nil, invalid("view %s has no column %s", view.Name, name)
	case slices.Contains(view.Storage.Config.Index.NoDictionary, column.Name) && !column.Type.Numeric():
		return nil, invalid("column %s holds the %s state of an aggregate, or a computed decimal, which Pinot cannot index", column.Name, column.Type)
	}
	return column, nil
}

// ConfigureIndexes puts a view's indexes into its storage's config: a range index on an
// aggregate's state, and an inverted one on any other column and on a key's hidden copy.
func ConfigureIndexes(view *catalog.View) {
	config := &view.Storage.Config.Index
	config.Inverted, config.Range = nil, nil
	for _, index := range view.Indexes {
		for _, name := range index.Columns {
			column := view.Column(name)
			if slices.Contains(config.NoDictionary, column.Name) {
				config.Range = append(config.Range, column.Name)
				continue
			}
			config.Inverted = append(config.Inverted, column.Name)
			key := rel.IndexOf(view.KeyExprs(), column.Expr.Expr)
			if key >= 0 && view.Finish == nil {
				config.Inverted = append(config.Inverted, view.Keys[key].Column)
			}
		}
	}
	slices.Sort(config.Inverted)
	slices.Sort(config.Range)
	config.Inverted, config.Range = slices.Compact(config.Inverted), slices.Compact(config.Range)
}
