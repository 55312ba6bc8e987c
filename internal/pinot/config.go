package pinot

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// TableConfig is the parts of a table's config that Decant reads or writes.
type TableConfig struct {
	Name     TableName `json:"tableName"`
	Type     TableType `json:"tableType"`
	IsView   bool      `json:"isMaterializedView,omitempty"`
	Segments struct {
		SchemaName           string `json:"schemaName,omitempty"`
		TimeColumn           string `json:"timeColumnName,omitempty"`
		Replication          string `json:"replication,omitempty"`
		ReplicasPerPartition string `json:"replicasPerPartition,omitempty"`
	} `json:"segmentsConfig"`
	Tenants struct {
		Broker string `json:"broker,omitempty"`
		Server string `json:"server,omitempty"`
	} `json:"tenants"`
	Index struct {
		NullHandling bool     `json:"nullHandlingEnabled,omitempty"`
		Inverted     []string `json:"invertedIndexColumns,omitempty"`
		Range        []string `json:"rangeIndexColumns,omitempty"`
		NoDictionary []string `json:"noDictionaryColumns,omitempty"`
	} `json:"tableIndexConfig"`
	Routing struct {
		Pruners []string `json:"segmentPrunerTypes,omitempty"`
	} `json:"routing,omitzero"`
	Metadata struct {
		Custom map[string]string `json:"customConfigs,omitempty"`
	} `json:"metadata"`
	Query struct {
		Approximate bool              `json:"useApproximateFunction,omitempty"`
		Overrides   map[string]string `json:"expressionOverrideMap,omitempty"`
	} `json:"query,omitzero"`
	Ingestion struct {
		Transforms []Transform `json:"transformConfigs,omitempty"`
	} `json:"ingestionConfig,omitzero"`
	Upsert struct {
		Mode string `json:"mode,omitempty"`
	} `json:"upsertConfig,omitzero"`
	Fields []FieldConfig `json:"fieldConfigList,omitempty"`
}

// Transform derives a column at ingestion.
type Transform struct {
	Column   string `json:"columnName"`
	Function string `json:"transformFunction"`
}

// Table is a table's schema and the configs of its halves, OFFLINE first.
type Table struct {
	Name    TableName
	Schema  Schema
	Configs []TableConfig
	// Settings is all that the schema and the configs say, of which the fields above are a part.
	Settings []TableSetting
}

// Has reports whether the table has a half of type t.
func (t *Table) Has(half TableType) bool {
	return slices.ContainsFunc(t.Configs, func(c TableConfig) bool { return c.Type == half })
}

// Hybrid reports whether the table has both halves.
func (t *Table) Hybrid() bool { return len(t.Configs) > 1 }

// Upsert reports whether new rows can hide old ones.
func (t *Table) Upsert() bool {
	return slices.ContainsFunc(t.Configs, func(c TableConfig) bool { return c.Upsert.Mode != "" && c.Upsert.Mode != "NONE" })
}

// Replicas is how many servers hold each segment of the table's last half.
func (t *Table) Replicas() int {
	segments := t.Configs[len(t.Configs)-1].Segments
	n, _ := strconv.Atoi(segments.Replication)
	perPartition, _ := strconv.Atoi(segments.ReplicasPerPartition)
	return max(n, perPartition, 1)
}

// TimeColumn is the column that segments record their time range for, if any.
func (t *Table) TimeColumn() string { return t.Configs[0].Segments.TimeColumn }

// PrunesByTime reports whether brokers skip the segments whose recorded time a query's filter rules out.
func (t *Table) PrunesByTime() bool {
	byTime := func(pruner string) bool { return strings.EqualFold(pruner, "time") }
	return slices.ContainsFunc(t.Configs, func(c TableConfig) bool { return slices.ContainsFunc(c.Routing.Pruners, byTime) })
}

// ReadConfig adds a half to the table, from its config as the controller prints it.
func (t *Table) ReadConfig(half TableType, document json.RawMessage) error {
	var config TableConfig
	if err := json.Unmarshal(document, &config); err != nil {
		return fmt.Errorf("read the config of %s: %w", t.Name.With(half), err)
	}
	settings, err := settingsOf(half, document)
	t.Configs = append(t.Configs, config)
	t.Settings = append(t.Settings, settings...)
	return err
}

// ReadSchema gives the table its schema, as the controller prints it.
func (t *Table) ReadSchema(document json.RawMessage) error {
	if err := json.Unmarshal(document, &t.Schema); err != nil {
		return fmt.Errorf("read the schema of %s: %w", t.Name, err)
	}
	settings, err := settingsOf("", document)
	t.Settings = append(t.Settings, settings...)
	return err
}
