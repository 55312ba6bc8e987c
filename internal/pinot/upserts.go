package pinot

import (
	"encoding/json"
	"slices"
	"strconv"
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
	t.readSetting("upsertConfig.deleteRecordColumn", &name)
	return name
}

// ComparisonColumn names the column that decides which of a key's records counts in an upsert table. It is empty if there are several.
func (t *Table) ComparisonColumn() string {
	names := []string{t.TimeColumn()}
	t.readSetting("upsertConfig.comparisonColumn", &names[0])
	t.readSetting("upsertConfig.comparisonColumns", &names)
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

// ServesTwoCopies reports whether a server reads both the old and the new copy of a segment while it commits that. Only its upserts keep them apart.
func (t *Table) ServesTwoCopies() bool {
	mode := "NONE"
	t.readSetting("upsertConfig.consistencyMode", &mode)
	return mode != "NONE"
}

// readSetting leaves into as it is if the table has no such setting.
func (t *Table) readSetting(path string, into any) {
	for _, setting := range t.Settings {
		if setting.Path == path {
			_ = json.Unmarshal([]byte(setting.Value), into) // Pinot takes no other type
		}
	}
}

// StreamPlace reads the name of a stream's segment, table__partition__sequence__time. Any other comes before all of those.
func StreamPlace(segment string) (partition string, sequence int, ok bool) {
	fields := strings.Split(segment, "__")
	if len(fields) != 4 {
		return "", -1, false
	}
	sequence, err := strconv.Atoi(fields[2])
	if err != nil {
		return "", -1, false
	}
	return fields[1], sequence, true
}
