package rewrite_test

import (
	"testing"

	"github.com/cockroachdb/datadriven"

	"decant/internal/pinot"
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
