package rewrite_test

import (
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/rewrite"
)

func TestCheckTables(t *testing.T) {
	const alike, recased = "WITH u AS (SELECT a FROM t) SELECT a FROM u", "WITH U AS (SELECT a FROM t) SELECT a FROM u"
	for _, test := range []struct {
		query string
		read  []pinot.TableName // as the broker says
		want  string
	}{
		{query: alike},
		{query: recased, read: []pinot.TableName{"t_OFFLINE"}},
		{query: recased, read: []pinot.TableName{"t", "u"}, want: "did not find"},
		{query: recased, want: "spell both alike"},
	} {
		view := &catalog.View{Name: "v", Query: test.query, MultiStage: true, WholeInputs: []pinot.TableName{"t"}}
		definition, err := rewrite.Define(view, &catalog.Snapshot{}, pinot.Release{Major: 1, Minor: 2})
		if err != nil {
			t.Fatal(err)
		}
		err = definition.CheckTables(&pinot.Result{Tables: test.read})
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s, reading %v: got %v, want %q", test.query, test.read, err, test.want)
		}
	}
}
