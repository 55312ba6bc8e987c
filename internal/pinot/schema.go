package pinot

import (
	"cmp"
	"encoding/json"
	"slices"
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
