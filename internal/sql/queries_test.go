package sql

import (
	"slices"
	"strings"
	"testing"
)

func TestQueries(t *testing.T) {
	for _, want := range [][]string{
		{"SELECT 1", "select a\nFROM t", "SELECT 'SELECT' FROM (SELECT b FROM t)"},
		{"SELECT 1", "WITH w AS (SELECT 1) SELECT * FROM w", "EXPLAIN PLAN FOR SELECT 2"},
		{"SELECT 1 UNION ALL\nSELECT 2 EXCEPT SELECT 3"},
		{"SELECT 1", "SET a = 1; SET b = 2; SELECT 2; SET c = 3"},
	} {
		if got := Queries(strings.Join(want, "\n\n-- SELECT\n")); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
