package pipeline

import (
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

func TestAnOverflowIsRememberedForItsQueryAndForAWhile(t *testing.T) {
	noon, o := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC), newOverflows()
	query := func(text, options, database string, after time.Duration) *Query {
		q := &Query{QueryOptions: options, Request: rewrite.Request{Database: database, Now: noon.Add(after)}}
		script, err := sql.Parse(text)
		q.Take(script, err, false)
		return q
	}
	const wide = "SELECT k, SUM(x) FROM t GROUP BY k"
	o.note(query(wide, "", "", 0), pinot.ErrGroupsLost)
	for _, test := range []struct {
		name  string
		query *Query
		want  bool
	}{
		{"the same query", query(wide, "", "", 5*time.Minute-1), true},
		{"later", query(wide, "", "", 5*time.Minute), false},
		{"other text", query("SELECT SUM(x) FROM t", "", "", 0), false},
		{"other options", query(wide, "numGroupsLimit=9", "", 0), false},
		{"another database", query(wide, "", "db", 0), false},
	} {
		if got := o.recent(test.query) != nil; got != test.want {
			t.Errorf("%s: got %t, want %t", test.name, got, test.want)
		}
	}
}
