// Package recorded gives unit tests a real Pinot's answers about one small table, with no Pinot
// running. The answers are kept in testdata/pinot.json of the package under test. To record them
// afresh, set DECANT_RECORD to the URL of a controller of release 1.5 or later.
package recorded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"decant/internal/clock"
	"decant/internal/pinot"
	"decant/internal/quirk"
)

// Table has eight rows in two segments. The ids run from 1 to 8. Some notes, and the
// amounts of Rome, are null.
var Table = &pinot.Table{Name: "recorded", Schema: pinot.Schema{Name: "recorded", Dimensions: []pinot.Field{
	{Name: "id", Type: pinot.Int}, {Name: "city", Type: pinot.String}, {Name: "note", Type: pinot.String},
	{Name: "paid", Type: pinot.Boolean}, {Name: "n", Type: pinot.Long}, {Name: "amount", Type: pinot.Double},
}}}

var segments = map[string]string{
	"first": `{"id":1,"city":"Oslo","note":"a","paid":true,"n":3,"amount":1.5}
		{"id":2,"city":"Lima","paid":false,"n":10,"amount":-4.25}
		{"id":3,"city":"Oslo","note":"b","paid":true,"n":4,"amount":8}
		{"id":4,"city":"Rome","paid":true,"n":1}`,
	"second": `{"id":5,"city":"Lima","note":"a","paid":true,"n":10,"amount":20}
		{"id":6,"city":"Oslo","paid":true,"n":7,"amount":0.5}
		{"id":7,"city":"Baku","note":"c","paid":false,"n":-5,"amount":100.125}
		{"id":8,"city":"Rome","note":"a","paid":false,"n":2}`,
}

// Engine is a way to run a query.
type Engine struct{ MultiStage, Nulls bool }

// Engines lists both engines, with null handling off and on.
var Engines = []Engine{{}, {Nulls: true}, {MultiStage: true}, {MultiStage: true, Nulls: true}}

// Profile gives the quirks of the engine in the release that was recorded.
func (e Engine) Profile() quirk.Profile {
	return quirk.ProfileOf(quirk.Release{Major: 1, Minor: 5}, e.MultiStage)
}

func (e Engine) String() string { return fmt.Sprintf("multistage=%t,nulls=%t", e.MultiStage, e.Nulls) }

// answer is a result, or the error that Pinot gave in its place.
type answer struct {
	Table       json.RawMessage `json:"resultTable,omitempty"`
	DocsScanned int64           `json:"numDocsScanned,omitempty"`
	ErrorCode   pinot.ErrorCode `json:"errorCode,omitempty"`
}

const file = "testdata/pinot.json"

var (
	answers = map[string]answer{} // by engine and query
	live    *pinot.Client         // nil unless answers are being recorded
)

// Main runs a package's tests, which must not be parallel. It is for TestMain.
func Main(m *testing.M) {
	controller := os.Getenv("DECANT_RECORD")
	run := replay
	if controller != "" {
		run = func(m *testing.M) error { return record(m, controller) }
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func replay(m *testing.M) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &answers); err != nil {
		return err
	}
	m.Run()
	return nil
}

func record(m *testing.M, controller string) error {
	address, err := url.Parse(controller)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	live = pinot.NewClient(pinot.Config{Controller: address})
	if err := createTable(ctx); err != nil {
		return err
	}
	m.Run()
	text, err := json.Marshal(answers)
	if err != nil {
		return err
	}
	oneToALine := strings.NewReplacer(`,"multistage=`, ",\n"+`"multistage=`, `\u003c`, "<", `\u003e`, ">")
	return os.WriteFile(file, []byte(oneToALine.Replace(string(text))+"\n"), 0o600)
}

func createTable(ctx context.Context) error {
	served := func() bool {
		_ = live.DiscoverBrokers(ctx) // without a broker, the count fails
		rows, _ := live.Count(ctx, Table.Name, nil)
		return rows == 8
	}
	if served() {
		return nil
	}
	config := pinot.TableConfig{Name: Table.Name, Type: pinot.Offline}
	config.Segments.Replication = "1"
	config.Index.NullHandling = true
	err := live.CreateTable(ctx, Table.Schema, config)
	if err != nil && !pinot.HasStatus(err, http.StatusConflict) {
		return err
	}
	for name, rows := range segments {
		if err := live.Ingest(ctx, Table.Name, name, strings.NewReader(rows)); err != nil {
			return err
		}
	}
	for !served() {
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// Try gives Pinot's result for a query, or nil if Pinot refused it.
func (e Engine) Try(t *testing.T, query string) *pinot.Result {
	t.Helper()
	key := e.String() + " " + query
	if _, known := answers[key]; !known && live != nil {
		answers[key] = e.askLive(t, query)
	}
	known, ok := answers[key]
	if !ok {
		t.Fatalf("no answer is recorded for %s; run the package's tests with DECANT_RECORD set", key)
	}
	if known.ErrorCode != 0 {
		return nil
	}
	result := &pinot.Result{Stats: pinot.Stats{DocsScanned: known.DocsScanned}}
	if err := json.Unmarshal(known.Table, &result.Table); err != nil {
		t.Fatal(err)
	}
	return result
}

// Ask gives Pinot's result for a query that it must not refuse.
func (e Engine) Ask(t *testing.T, query string) *pinot.Result {
	t.Helper()
	result := e.Try(t, query)
	if result == nil {
		t.Fatalf("Pinot refused %s", query)
	}
	return result
}

// Rows gives the decoded rows of Ask.
func (e Engine) Rows(t *testing.T, query string) [][]pinot.Value {
	t.Helper()
	rows, err := e.Ask(t, query).Rows(pinot.Zone{})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func (e Engine) askLive(t *testing.T, query string) answer {
	options := pinot.Options{pinot.OptionMultiStage: fmt.Sprint(e.MultiStage), pinot.OptionNullHandling: fmt.Sprint(e.Nulls)}
	if e.Profile().Has(quirk.LoneServerLosesNulls) {
		options[pinot.OptionServerFinal] = "false"
	}
	result, err := live.Query(t.Context(), pinot.Query{Table: Table.Name, SQL: query, Options: options})
	if refusal, ok := errors.AsType[*pinot.QueryError](err); ok {
		return answer{ErrorCode: refusal.Code}
	}
	if err != nil {
		t.Fatal(err)
	}
	table, err := json.Marshal(result.Table)
	if err != nil {
		t.Fatal(err)
	}
	return answer{Table: table, DocsScanned: result.DocsScanned}
}
