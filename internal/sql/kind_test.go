package sql

import "testing"

func TestOnlyReads(t *testing.T) {
	for text, want := range map[string]bool{
		"select 1": true, "(SELECT 1) UNION (SELECT 2)": true, "SET a = ';'; set b = 2;; WITH u AS (SELECT 1) SELECT * FROM u": true,
		"\ufeff-- DROP\r\nSHOW MATERIALIZED VIEWS": true, "EXPLAIN REWRITE SELECT 1": true, "SELECT /*+ hint */ 1": true,

		"": false, "SET a = 1": false, "/* SELECT */ DROP MATERIALIZED VIEW v": false, `"SELECT"`: false,
		"SET a = 'x; SELECT'; INSERT INTO t FROM FILE 'f'": false, "REFRESH MATERIALIZED VIEW v": false,
	} {
		if got := KindOf(Parse(text)).OnlyReads; got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func TestExplainAnalyzeRewrite(t *testing.T) {
	for query, basic := range map[string]bool{"SELECT a FROM t": true, "SELECT a FROM t JOIN u ON t.k = u.k": false} {
		script, err := Parse("SET a = 1; explain analyze rewrite " + query)
		if err != nil {
			t.Fatal(err)
		}
		explain := script.Statement.(*ExplainRewrite)
		if !explain.Analyze || explain.Query.String() != query || (script.NotBasic == nil) != basic || script.Kind != (Kind{Own: true, OnlyReads: true}) {
			t.Errorf("%s: got %+v", query, script)
		}
		checkReparses(t, explain)
	}
	if KindOf(Parse("EXPLAIN ANALYZE SELECT a FROM t")).Own {
		t.Error("EXPLAIN ANALYZE without REWRITE is Pinot's to judge")
	}
}
