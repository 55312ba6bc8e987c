package pinot

import (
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
