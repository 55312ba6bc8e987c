package freshness

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
)

// checkBase fails if a table has changed in a way that no rebuild of the view mends.
func checkBase(view *catalog.View, table *pinot.Table) error {
	if table == nil {
		return reason.BaseChanged.Errorf("table %s does not exist", view.Base)
	}
	for name, was := range view.Reads {
		field, _ := table.Schema.Field(name)
		if field.Name != name || field.Type != was || field.MultiValue() != slices.Contains(view.Arrays, name) {
			return reason.BaseChanged.Errorf("table %s no longer has the %s column %s", view.Base, was, name)
		}
	}
	if !view.HasStates() {
		return nil
	}
	if !sameTimeFormat(view, &table.Schema) {
		return reason.BaseChanged.Errorf("table %s has changed the format of its time column %s", view.Base, view.Time.Column.Name)
	}
	if !sameNullability(view, &table.Schema) {
		return reason.BaseChanged.Errorf("table %s has changed which columns may be null", view.Base)
	}
	for _, config := range table.Configs {
		for from := range config.Query.Overrides {
			return reason.TableSettings.Errorf("table %s overrides expressions, such as %s", view.Base, from)
		}
	}
	return nil
}

// sameTimeFormat reports whether the view still reads its time column as Pinot does when
// it records a segment's range. A column with no format is read as the view's query reads it.
func sameTimeFormat(view *catalog.View, base *pinot.Schema) bool {
	if view.Time == nil {
		return true
	}
	field, _ := base.Field(view.Time.Column.Name)
	column, err := timeexpr.ColumnOf(field)
	return field.Format == "" || err == nil && column == view.Time.Column
}

// sameNullability reports whether the storage table still treats nulls as the base
// table does. It copied that when it was made, so no rebuild can mend a difference.
func sameNullability(view *catalog.View, base *pinot.Schema) bool {
	storage := &view.Storage.Schema
	declared := storage.ColumnBasedNulls
	if view.Finish != nil {
		declared = view.Finish.BaseDeclaresNulls
	}
	if !declared || !base.ColumnBasedNulls {
		return declared == base.ColumnBasedNulls
	}
	return !slices.ContainsFunc(view.Keys, func(key catalog.Key) bool {
		column, plain := key.Expr.Expr.(*sql.Column)
		if !plain {
			return false
		}
		original, _ := base.Field(column.Name.Text)
		stored, _ := storage.Field(key.Column)
		return original.NotNull != stored.NotNull
	})
}

// hashSettings covers only what can change the view's rows, so that work on other
// columns and on most indexes leaves it alone. Catalogs hold these hashes, so a change
// to the text that is hashed rebuilds every view.
func hashSettings(view *catalog.View, table *pinot.Table) catalog.Hash {
	if !view.HasStates() {
		return hashMeaning(table, describeSettings(table, view.Query))
	}
	var text strings.Builder
	encode := json.NewEncoder(&text).Encode
	for _, name := range slices.Sorted(maps.Keys(view.Reads)) {
		field, _ := table.Schema.Field(name)
		fallback, _ := table.Schema.Default(field)
		_ = encode([]string{name, fallback.String(), field.Transform, field.Format})
		if field.NotNull && table.Schema.ColumnBasedNulls {
			_ = encode("not null")
		}
		for _, config := range table.Configs {
			for _, transform := range config.Ingestion.Transforms {
				if transform.Column == name {
					_ = encode(transform.Function)
				}
			}
		}
	}
	_ = encode([]bool{table.Upsert(), table.Hybrid()})
	for _, setting := range settingsThatCount(table, view.Query) {
		_, read := view.Reads[setting.Column]
		if read || setting.Column == "" {
			_ = encode(setting)
		}
	}
	return hash(text.String())
}
