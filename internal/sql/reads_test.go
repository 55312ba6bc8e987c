package sql

import "testing"

func TestOnlyReads(t *testing.T) {
	for text, want := range map[string]bool{
		"select 1": true, "(SELECT 1) UNION (SELECT 2)": true, "SET a = ';'; set b = 2;; WITH u AS (SELECT 1) SELECT * FROM u": true,
		"\ufeff-- DROP\r\nSHOW MATERIALIZED VIEWS": true, "EXPLAIN REWRITE SELECT 1": true, "SELECT /*+ hint */ 1": true,

		"": false, "SET a = 1": false, "/* SELECT */ DROP MATERIALIZED VIEW v": false, `"SELECT"`: false,
		"SET a = 'x; SELECT'; INSERT INTO t FROM FILE 'f'": false, "REFRESH MATERIALIZED VIEW v": false,
	} {
		if got := OnlyReads(text); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
