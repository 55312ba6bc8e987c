// Package locallake gives tests two readers of Iceberg tables that share no code with Decant
// or with each other, and an S3-compatible store with a REST catalog.
package locallake

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"decant/internal/local/localtool"
)

var (
	//go:embed read.py
	script string
	//go:embed requirements.txt
	pins []byte
)

// Place says where a table is: in a Folder, or in a Catalog.
type Place struct {
	Folder            string `json:",omitempty"`
	Catalog, Table    string
	Token             string `json:",omitempty"`
	S3, KeyID, Secret string
	// Where is a filter, which the readers also skip files by.
	Where string `json:",omitempty"`
}

// Table is what the readers agree that a table holds. Values are as in a Kafka sink's JSON.
type Table struct {
	Rows       []map[string]any
	Types      map[string]string
	Partitions string
	// Files counts those that PyIceberg has to read.
	Files int
}

// Read has PyIceberg and ClickHouse read some tables, and fails the test if their rows differ.
func Read(t testing.TB, places ...Place) []Table {
	t.Helper()
	argument, _ := json.Marshal(places) // They hold nothing that fails.
	decoder := json.NewDecoder(bytes.NewReader(localtool.Run(t, localtool.Python(t, "iceberg", pins), "-c", script, string(argument))))
	decoder.UseNumber()
	var found []struct {
		Table
		ClickHouse []map[string]any
	}
	if err := decoder.Decode(&found); err != nil {
		t.Fatal(err)
	}
	tables := make([]Table, len(found))
	for i, f := range found {
		tables[i] = f.Table
		python := Lines(withEmptyLists(f.Table))
		if clickHouse := Lines(f.ClickHouse); python != clickHouse {
			t.Errorf("in %s%s PyIceberg finds\n%.2000s\nand ClickHouse\n%.2000s", places[i].Folder, places[i].Table, python, clickHouse)
		}
	}
	return tables
}

// withEmptyLists gives the rows as ClickHouse can hold them, which has no null list.
func withEmptyLists(table Table) []map[string]any {
	rows := make([]map[string]any, len(table.Rows))
	for i, row := range table.Rows {
		rows[i] = maps.Clone(row)
		for name, value := range row {
			if value == nil && strings.HasPrefix(table.Types[name], "list") {
				rows[i][name] = []any{}
			}
		}
	}
	return rows
}

// Lines writes rows as JSON, one to a line, in an order that depends only on their values.
func Lines(rows []map[string]any) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		line, _ := json.Marshal(row) // They were read from JSON, or made by a test.
		lines[i] = string(line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
