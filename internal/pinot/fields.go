package pinot

import (
	"encoding/json"
	"slices"
	"strings"
)

// FieldConfig is what a table's config says of one column.
type FieldConfig struct {
	Name       string            `json:"name"`
	Properties map[string]string `json:"properties,omitempty"`
	Timestamp  struct {
		Granularities []string `json:"granularities,omitempty"`
	} `json:"timestampConfig,omitzero"`
}

// HasFST reports whether regular expressions on a column may run on an index.
func (t *Table) HasFST(column string) bool {
	return slices.ContainsFunc(t.Settings, func(s TableSetting) bool {
		return s.Column == column && (s.Path == "fieldConfigList.indexes.fst" || s.Path == "fieldConfigList.indexes.ifst")
	})
}

// Indexes reports whether a column has an index, by the list of tableIndexConfig or the kind in fieldConfigList that declares one.
func (t *Table) Indexes(column, list, kind string) bool {
	return t.lists(list, column) || slices.ContainsFunc(t.Settings, func(s TableSetting) bool {
		return s.Column == column && s.Path == "fieldConfigList.indexes."+kind
	})
}

// Raw reports whether a column has no dictionary.
func (t *Table) Raw(column string) bool {
	return t.lists("noDictionaryColumns", column) || slices.ContainsFunc(t.Settings, func(s TableSetting) bool {
		return s.Column == column && s.Path == "fieldConfigList.encodingType" && s.Value == `"RAW"`
	})
}

// lists reports whether one of tableIndexConfig's lists of columns has a column, in either half.
func (t *Table) lists(list, column string) bool {
	return slices.ContainsFunc(t.Settings, func(s TableSetting) bool {
		var columns []string
		return s.Path == "tableIndexConfig."+list && json.Unmarshal([]byte(s.Value), &columns) == nil && slices.Contains(columns, column)
	})
}

// TimestampIndex lists the units, such as DAY, for which Pinot keeps a column's DATETRUNC
// in a TIMESTAMP column of its own, and reads that column in place of the function.
func (t *Table) TimestampIndex(column string) []string {
	var units []string
	for _, config := range t.Configs {
		for _, field := range config.Fields {
			if strings.EqualFold(field.Name, column) {
				units = append(units, field.Timestamp.Granularities...)
			}
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}

// HasTimestampIndex reports whether any column has a TimestampIndex.
func (t *Table) HasTimestampIndex() bool {
	return slices.ContainsFunc(t.Settings, func(s TableSetting) bool { return s.Path == "fieldConfigList.timestampConfig.granularities" })
}

// HasStarTree reports whether the config describes a star-tree.
func (t *Table) HasStarTree() bool {
	return slices.ContainsFunc(t.Settings, func(s TableSetting) bool { return s.Path == "tableIndexConfig.starTreeIndexConfigs" })
}
