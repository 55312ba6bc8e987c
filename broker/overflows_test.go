package broker

import (
	"testing"
	"time"
)

func TestAnOverflowIsRememberedForItsQueryAndForAWhile(t *testing.T) {
	noon, o := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC), newOverflows()
	o.note(&request{table: "t", sql: "wide", began: noon})
	for _, test := range []struct {
		name string
		req  request
		want bool
	}{
		{"the same query", request{table: "t", sql: "wide", began: noon.Add(5*time.Minute - 1)}, true},
		{"later", request{table: "t", sql: "wide", began: noon.Add(5 * time.Minute)}, false},
		{"other text", request{table: "t", sql: "narrow", began: noon}, false},
		{"other options", request{table: "t", sql: "wide", queryOptions: "numGroupsLimit=9", began: noon}, false},
		{"another database", request{table: "db.t", sql: "wide", began: noon}, false},
	} {
		if got := o.recent(&test.req); got != test.want {
			t.Errorf("%s: got %t, want %t", test.name, got, test.want)
		}
	}
}
