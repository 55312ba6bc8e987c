package define

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// TestCompile compiles the statements in testdata. The command "compile" takes these arguments:
//
//	outputs=(name:TYPE, ...)  what Pinot says of the whole query
//	core=(TYPE, ...)          and of its core
//	relied=(name:TYPE, ...)   the columns of a replaced view that others read
//	old                       Pinot 0.11 in the place of 1.5
func TestCompile(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) { datadriven.RunTest(t, path, runCompile) })
}

func runCompile(t *testing.T, data *datadriven.TestData) string {
	script, err := sql.Parse(data.Input)
	if err != nil {
		t.Fatal(err)
	}
	create := script.Statement.(*sql.CreateView)
	target := Target{
		Name: "v", Base: newTable("t"), Views: &catalog.Snapshot{}, Now: timerange.At(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)),
		Settings: &pinot.Settings{Release: pinot.Release{Major: 1, Minor: 5}, HLLSize: 8, MaxLimit: 1<<31 - 1, IgnoresCase: true, ExactDistinct: true, Zone: pinot.FixedZone(0)},
	}
	if data.HasArg("old") {
		target.Settings.Release = pinot.Release{Minor: 11}
	}
	mentions, err := Mentions(create)
	if err != nil {
		return "error: " + err.Error()
	}
	for _, mention := range mentions {
		table := newTable(pinot.TableName(mention.Name.Name.Text))
		target.Inputs = append(target.Inputs, Input{Name: table.Name, Table: table})
	}
	relied := schemaArg(t, data, "relied")
	for i, name := range relied.Names {
		target.Relied = append(target.Relied, catalog.Column{Name: name, Type: relied.Types[i]})
	}
	prober := toldTypes{Offline: Offline{TypeOf: evidentType}, outputs: schemaArg(t, data, "outputs"), core: schemaArg(t, data, "core")}
	compiled, err := Compile(t.Context(), create, target, prober)
	if err != nil {
		return "error: " + err.Error()
	}
	return describe(compiled)
}

func newTable(name pinot.TableName) *pinot.Table {
	table := &pinot.Table{Name: name, Configs: make([]pinot.TableConfig, 1), Schema: pinot.Schema{
		Dimensions: []pinot.Field{{Name: "k", Type: pinot.String}, {Name: "n", Type: pinot.Int}, {Name: "seen", Type: pinot.Timestamp}},
		Metrics:    []pinot.Field{{Name: "x", Type: pinot.Double}, {Name: "f", Type: pinot.Float}},
		DateTimes:  []pinot.Field{{Name: "ts", Type: pinot.Long, Format: "1:MILLISECONDS:EPOCH"}},
	}}
	table.Configs[0].Type = pinot.Offline
	table.Configs[0].Segments.TimeColumn = "ts"
	return table
}

func schemaArg(t *testing.T, data *datadriven.TestData, key string) (schema pinot.DataSchema) {
	var columns []string
	data.MaybeScanArgs(t, key, &columns)
	for _, column := range columns {
		pieces := strings.Split(column, ":")
		schema.Names = append(schema.Names, pieces[0])
		schema.Types = append(schema.Types, pinot.DataType(pieces[len(pieces)-1]))
	}
	return schema
}

// toldTypes is a Prober that gives the types which a test tells it. The table "big" has the most rows.
type toldTypes struct {
	Offline
	outputs, core pinot.DataSchema
}

func (p toldTypes) Outputs(_ context.Context, view *catalog.View, _ Target) (pinot.DataSchema, error) {
	query, err := sql.ParseDefinition(view.Query)
	if err == nil && query.Query.Items[0].Alias.Text == catalog.CoreName+"0" {
		return p.core, nil
	}
	return p.outputs, err
}

func (toldTypes) Rows(_ context.Context, table pinot.TableName) (int64, error) {
	if table == "big" {
		return 1000, nil
	}
	return 10, nil
}

func describe(compiled *Compiled) string {
	var out strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	view := compiled.View
	for _, column := range view.Columns {
		say("column %s %s %s", column.Name, column.Type, column.Role)
	}
	for _, key := range view.Keys {
		say("key %v %s in %s", key.Expr, key.Type, key.Column)
	}
	for _, state := range view.States {
		say("state %s of %v in %v", state.Kind, state.Arg.Expr, state.Columns)
	}
	if view.Having.Expr != nil {
		say("having %v", view.Having)
	}
	if view.Finish != nil {
		say("finish %s", view.Finish.Query)
	}
	if !view.HasStates() {
		say("stores rows, multi-stage %t: %s", view.MultiStage, view.Division)
	}
	if view.Time != nil {
		say("time %s.%s, grain %v, bucket %v", view.Base, view.Time.Column.Name, view.Time.Grain, view.Bucket)
	}
	for _, warning := range compiled.Warnings {
		say("warning: %s", warning)
	}
	return out.String()
}
