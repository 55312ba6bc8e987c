package pinot

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// TableSetting is one value in a table's config or schema, whether Decant knows it or not.
type TableSetting struct {
	// Half is the config that holds the setting. It is empty for the schema.
	Half TableType
	// Column is empty for a setting of the whole table.
	Column string
	// Path is the setting's place in the document, such as "tableIndexConfig.loadMode". A
	// schema's start with "schema", and those of its columns with "schema.field".
	Path string
	// Tier names the storage tier that the value is for, if it is not for all.
	Tier  string
	Value string // as JSON
}

// settingsOf lists the values in a config, or in a schema if half is empty, in a fixed order. It leaves
// out those that are false, zero or empty, since releases differ in whether they print them.
func settingsOf(half TableType, document json.RawMessage) ([]TableSetting, error) {
	var root any
	if err := json.Unmarshal(document, &root); err != nil {
		return nil, err
	}
	top := TableSetting{Half: half}
	if half == "" {
		top.Path = "schema"
	}
	settings := top.flatten(root)
	slices.SortFunc(settings, func(a, b TableSetting) int {
		return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Tier, b.Tier))
	})
	return settings, nil
}

// flatten lists the settings in a JSON value that stands at this place.
func (at TableSetting) flatten(value any) (settings []TableSetting) {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		for key, member := range value {
			settings = append(settings, at.member(key, member)...)
		}
		return settings
	}
	text, _ := json.Marshal(value) // it was read from JSON
	at.Value = string(text)
	if slices.Contains([]string{"false", "0", `""`, "[]"}, at.Value) {
		return nil
	}
	return []TableSetting{at}
}

// member lists the settings under one key of an object.
func (at TableSetting) member(key string, value any) (settings []TableSetting) {
	items, _ := value.([]any)
	members, isObject := value.(map[string]any)
	switch {
	case key == "fieldConfigList":
		return at.under(key).columns(items)
	case at.Path == "schema" && strings.HasSuffix(key, "FieldSpecs"):
		return at.under("field").columns(items)
	case key == "tierOverwrites":
		for tier, overwrites := range members {
			at.Tier = tier
			settings = append(settings, at.flatten(overwrites)...)
		}
		return settings
	// A column's indexes have been declared in three ways over the releases. All become "indexes.<kind>".
	case key == "indexType":
		return at.member("indexTypes", []any{value})
	case key == "indexTypes":
		for _, item := range items {
			if kind, named := item.(string); named {
				settings = append(settings, at.under("indexes").under(strings.ToLower(kind)).flatten(true)...)
			}
		}
		return settings
	case at.Path == "fieldConfigList.indexes" && isObject:
		settings = at.under(key).flatten(true) // even an empty object declares the index
	}
	return append(settings, at.under(key).flatten(value)...)
}

// columns lists the settings in objects that each describe the column that they name.
func (at TableSetting) columns(items []any) (settings []TableSetting) {
	for _, item := range items {
		fields, _ := item.(map[string]any)
		at.Column, _ = fields["name"].(string)
		settings = append(settings, at.flatten(item)...)
	}
	return settings
}

func (at TableSetting) under(key string) TableSetting {
	at.Path = strings.TrimPrefix(at.Path+"."+key, ".")
	return at
}
