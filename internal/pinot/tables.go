package pinot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"decant/internal/timerange"
)

// Field is one column of a Schema.
type Field struct {
	Name        string          `json:"name"`
	Type        DataType        `json:"dataType"`
	SingleValue *bool           `json:"singleValueField,omitempty"`
	NotNull     bool            `json:"notNull,omitempty"`
	Default     json.RawMessage `json:"defaultNullValue,omitempty"`
	MaxLength   int             `json:"maxLength,omitempty"`
	Transform   string          `json:"transformFunction,omitempty"`
	Format      string          `json:"format,omitempty"`
	Granularity string          `json:"granularity,omitempty"`
	// TrailingZeros keeps ingestion from turning a BIG_DECIMAL's 1.50 into 1.5.
	TrailingZeros bool `json:"allowTrailingZeros,omitempty"`
}

// MultiValue reports whether the column holds arrays.
func (f Field) MultiValue() bool { return f.SingleValue != nil && !*f.SingleValue }

// Schema is a table's columns.
type Schema struct {
	Name             string   `json:"schemaName"`
	Dimensions       []Field  `json:"dimensionFieldSpecs,omitempty"`
	Metrics          []Field  `json:"metricFieldSpecs,omitempty"`
	DateTimes        []Field  `json:"dateTimeFieldSpecs,omitempty"`
	Maps             []Field  `json:"complexFieldSpecs,omitempty"`
	PrimaryKey       []string `json:"primaryKeyColumns,omitempty"`
	ColumnBasedNulls bool     `json:"enableColumnBasedNullHandling,omitempty"`
}

// Fields lists all columns.
func (s *Schema) Fields() []Field { return slices.Concat(s.Dimensions, s.Metrics, s.DateTimes, s.Maps) }

// Field finds a column by its exact name or, failing that, in any letter case.
func (s *Schema) Field(name string) (Field, bool) {
	var folded *Field
	for _, fields := range [][]Field{s.Dimensions, s.Metrics, s.DateTimes, s.Maps} {
		for i := range fields {
			if fields[i].Name == name {
				return fields[i], true
			} else if strings.EqualFold(fields[i].Name, name) {
				folded = &fields[i]
			}
		}
	}
	if folded == nil {
		return Field{}, false
	}
	return *folded, true
}

// Default is what a column holds where a row had no value.
func (s *Schema) Default(field Field) (Value, error) {
	text := cmp.Or(dimensionDefaults[field.Type], "null")
	isMetric := slices.ContainsFunc(s.Metrics, func(f Field) bool { return f.Name == field.Name })
	switch {
	case field.Default != nil:
		text = string(field.Default)
	case isMetric && field.Type != Bytes:
		text = "0"
	}
	if field.Type == Timestamp {
		v, err := decodeValue([]byte(text), Long, Zone{})
		return Time(timerange.Instant(v.Int())), err
	}
	return decodeValue([]byte(text), field.Type, Zone{})
}

var dimensionDefaults = map[DataType]string{
	Int: "-2147483648", Long: "-9223372036854775808", Float: `"-Infinity"`, Double: `"-Infinity"`, BigDecimal: "0",
	Boolean: "false", Timestamp: "0", String: `"null"`, JSON: `"null"`, Bytes: `""`,
}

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

// ErrNoTable says that a table does not exist.
var ErrNoTable = errors.New("no such table")

// Tables lists the tables of a database.
func (c *Client) Tables(ctx context.Context, database string) ([]TableName, error) {
	var reply struct{ Tables []TableName }
	err := c.get(ctx, route{path: "/tables", database: database}, &reply)
	return reply.Tables, err
}

// AllTables lists the tables of every database.
func (c *Client) AllTables(ctx context.Context) ([]TableName, error) {
	databases := []string{DefaultDatabase}
	if err := unlessNotFound(c.get(ctx, route{path: "/databases"}, &databases)); err != nil {
		return nil, err
	}
	var all []TableName
	for _, database := range databases {
		tables, err := c.Tables(ctx, database)
		if err != nil {
			return nil, err
		}
		all = append(all, tables...)
	}
	return all, nil
}

// Configs reads the configs of a table's halves, OFFLINE first.
func (c *Client) Configs(ctx context.Context, name TableName) ([]TableConfig, error) {
	table, err := c.readConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	return table.Configs, nil
}

// readConfigs gives a table that lacks its schema.
func (c *Client) readConfigs(ctx context.Context, name TableName) (*Table, error) {
	var halves map[TableType]json.RawMessage
	if err := unlessNotFound(c.get(ctx, name.route("/tables/", "", nil), &halves)); err != nil {
		return nil, err
	}
	c.quotas.learn(name, halves)
	table := &Table{Name: name}
	for _, half := range []TableType{Offline, Realtime} {
		if halves[half] == nil {
			continue
		}
		if err := table.ReadConfig(half, halves[half]); err != nil {
			return nil, err
		}
	}
	if len(table.Configs) == 0 {
		return nil, fmt.Errorf("%w: %s", ErrNoTable, name)
	}
	c.upserts.learn(table)
	return table, nil
}

// Table reads a table's configs and schema.
func (c *Client) Table(ctx context.Context, name TableName) (*Table, error) {
	table, err := c.readConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	var schema json.RawMessage
	if err := c.get(ctx, name.route("/tables/", "/schema", nil), &schema); err != nil {
		return table, err
	}
	return table, table.ReadSchema(schema)
}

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

// CreateTable makes a table and its schema.
func (c *Client) CreateTable(ctx context.Context, schema Schema, config TableConfig) error {
	database := config.Name.Database()
	if err := c.SetSchema(ctx, config.Name, schema); err != nil {
		return err
	}
	// Tables that are created at once contend for znodes, and the loser gets a 500. It is
	// undone, or else it exists and lacks only what AssignBrokers does.
	for attempt := 1; ; attempt++ {
		err := c.post(ctx, route{path: "/tables", database: database}, config)
		if attempt > 1 && HasStatus(err, http.StatusConflict) {
			name, _ := config.Name.SplitType()
			_ = c.AssignBrokers(ctx, name) // a build that finds no route tries again
		}
		if attempt == 3 || !HasStatus(err, http.StatusInternalServerError) {
			return err
		}
	}
}

// SetSchema records the schema of a table, which need not exist yet.
func (c *Client) SetSchema(ctx context.Context, table TableName, schema Schema) error {
	return c.post(ctx, route{path: "/schemas", database: table.Database()}, schema)
}

// AssignBrokers gives an OFFLINE table its tenant's brokers, unless it has them.
func (c *Client) AssignBrokers(ctx context.Context, name TableName) error {
	return c.call(ctx, http.MethodPost, name.With(Offline).route("/tables/", "/rebuildBrokerResourceFromHelixTags", nil), "", nil, nil)
}

// DeleteTable removes an OFFLINE table and its schema, if they exist.
func (c *Client) DeleteTable(ctx context.Context, name TableName) error {
	if err := c.remove(ctx, name.route("/tables/", "", url.Values{"type": {"offline"}, "retention": {"0d"}})); err != nil {
		return err
	}
	return c.remove(ctx, name.route("/schemas/", "", nil))
}

// Ingest has the controller build one OFFLINE segment from JSON objects. Success
// does not mean that a server has loaded it, nor failure that it will not appear.
func (c *Client) Ingest(ctx context.Context, table TableName, segment string, rows io.Reader) error {
	config, err := json.Marshal(map[string]string{
		"inputFormat":                               "json",
		"segmentNameGenerator.type":                 "fixed",
		"segmentNameGenerator.configs.segment.name": segment,
	})
	if err != nil {
		return err
	}
	to := route{path: "/ingestFromFile", database: table.Database(), query: url.Values{
		"tableNameWithType": {string(table.With(Offline))},
		"batchConfigMapStr": {string(config)},
	}}
	return c.postFile(ctx, to, "rows.json", rows)
}

// Upload is Ingest for a segment that has been built and packed.
func (c *Client) Upload(ctx context.Context, table TableName, segment string, archive io.Reader) error {
	to := route{path: "/v2/segments", database: table.Database(), query: url.Values{"tableName": {string(table)}, "tableType": {string(Offline)}}}
	return c.postFile(ctx, to, segment+".tar.gz", archive)
}

func (c *Client) postFile(ctx context.Context, to route, name string, content io.Reader) error {
	var head strings.Builder
	form := multipart.NewWriter(&head)
	if _, err := form.CreateFormFile("file", name); err != nil {
		return err
	}
	body := io.MultiReader(strings.NewReader(head.String()), content, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n"))
	return c.call(ctx, http.MethodPost, to, form.FormDataContentType(), body, nil)
}

// Right is something that a principal may do to a table.
type Right string

// The rights that statements need.
const (
	MayCreate Right = "CREATE"
	MayUpdate Right = "UPDATE"
	MayDelete Right = "DELETE"
)

// May asks the controller whether the client holds a right over a table name.
func (c *Client) May(ctx context.Context, right Right, table TableName) (bool, error) {
	var allowed bool
	query := url.Values{"tableName": {string(table)}, "accessType": {string(right)}}
	err := c.get(ctx, route{path: "/auth/verify", query: query, database: table.Database()}, &allowed)
	if Denied(err) {
		return false, nil
	}
	return allowed, err
}
