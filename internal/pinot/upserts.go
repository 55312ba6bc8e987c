package pinot

import (
	"encoding/json"
	"slices"
	"strings"
)

// Sets reports whether the table's config turns on a setting whose path has a word in it, in any letter case.
func (t *Table) Sets(word string) bool {
	return slices.ContainsFunc(t.Settings, func(s TableSetting) bool {
		return s.Half != "" && strings.Contains(strings.ToLower(s.Path), strings.ToLower(word))
	})
}

// DeleteColumn names the column by which a record of an upsert table deletes its key, if there is one.
func (t *Table) DeleteColumn() (name string) {
	for _, setting := range t.Settings {
		if setting.Path == "upsertConfig.deleteRecordColumn" {
			_ = json.Unmarshal([]byte(setting.Value), &name) // Pinot takes only a string
		}
	}
	return name
}
