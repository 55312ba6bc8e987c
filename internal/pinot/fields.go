package pinot

import (
	"encoding/json"
	"slices"
)

// FieldConfig is what a table's config says of one column.
type FieldConfig struct {
	Name       string            `json:"name"`
	Properties map[string]string `json:"properties,omitempty"`
	// Indexes have been declared in three ways over the releases.
	IndexType  string                     `json:"indexType,omitempty"`
	IndexTypes []string                   `json:"indexTypes,omitempty"`
	Indexes    map[string]json.RawMessage `json:"indexes,omitempty"`
}

// HasFST reports whether regular expressions on a column may run on an index.
func (t *Table) HasFST(column string) bool {
	isFST := func(name string) bool { return name == "FST" || name == "IFST" }
	for _, config := range t.Configs {
		for _, f := range config.Fields {
			if f.Name == column && (isFST(f.IndexType) || slices.ContainsFunc(f.IndexTypes, isFST) || f.Indexes["fst"] != nil || f.Indexes["ifst"] != nil) {
				return true
			}
		}
	}
	return false
}
