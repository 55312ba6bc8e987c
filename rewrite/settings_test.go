package rewrite_test

import (
	"testing"

	"github.com/cockroachdb/datadriven"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/rewrite"
)

// TestPlansUnderSettings runs testdata/settings, which has one command more than TestPlans:
//
//	config [pending]   give the table the config in the input, which servers may have yet to load
func TestPlansUnderSettings(t *testing.T) {
	w := newWorld(10, 1)
	datadriven.RunTest(t, "testdata/settings", func(t *testing.T, d *datadriven.TestData) string {
		if d.Cmd != "config" {
			return w.run(t, d)
		}
		table := w.inventory.Table
		table.Configs, table.Settings = nil, nil
		config := `{"tableType":"OFFLINE","segmentsConfig":{"timeColumnName":"ts"},` + d.Input + "}"
		if err := table.ReadConfig(pinot.Offline, []byte(config)); err != nil {
			t.Fatal(err)
		}
		w.inventory.Edit = pinot.EditApplied
		if d.HasArg("pending") {
			w.inventory.Edit = pinot.EditPending
		}
		return ""
	})
}

func TestSettingsThatAreNotProbedYetAreNotBlamed(t *testing.T) {
	w := newWorld(10, 1)
	w.addView(t, "CREATE MATERIALIZED VIEW v AS SELECT k, SUM(x) AS total FROM t GROUP BY k", 10)
	for failure, want := range map[error]reason.Code{nil: reason.FreshnessUnknown, pinot.ErrBrokersDiffer: reason.TableSettings} {
		table := w.table()
		table.Settings, table.Err = nil, failure
		if miss := w.decide(t, table, "SELECT SUM(x) FROM t").Miss; miss == nil || miss.Code != want {
			t.Errorf("after the failure %v, a query gets %v, want %s", failure, miss, want)
		}
		if _, err := rewrite.Summarize(table.Views[0], table); reason.Of(err, reason.InternalError).Code != want {
			t.Errorf("after the failure %v, a summary gets %v, want %s", failure, err, want)
		}
	}
}

func TestATimePrunerRulesOutBoundsThatItRounds(t *testing.T) {
	for format, refused := range map[string]bool{"1:MILLISECONDS:EPOCH": false, "1:NANOSECONDS:EPOCH": true} {
		w := newWorld(10, 1)
		table := w.inventory.Table
		table.Configs[0].Routing.Pruners = []string{"time"}
		table.Schema.DateTimes[0].Format = format
		w.run(t, &datadriven.TestData{Cmd: "view", Input: "CREATE MATERIALIZED VIEW v AS SELECT ts, SUM(x) AS total FROM t GROUP BY ts"})
		for where, bounded := range map[string]bool{"": false, "WHERE ts < 1772323200000000001": true} {
			miss := w.decide(t, w.table(), "SELECT SUM(x) FROM t "+where).Miss
			if got := miss != nil && miss.Code == reason.TableSettings; got != (refused && bounded) {
				t.Errorf("%s%s: got %v", format, where, miss)
			}
		}
	}
}
