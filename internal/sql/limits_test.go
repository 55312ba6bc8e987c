package sql

import (
	"strings"
	"testing"
)

func TestNestingIsLimited(t *testing.T) {
	shapes := map[string]struct{ before, open, middle, close string }{
		"parentheses": {"SELECT ", "(", "a", ")"},
		"calls":       {"SELECT ", "f(", "a", ")"},
		"cases":       {"SELECT ", "CASE WHEN a THEN ", "a", " END"},
		"negations":   {"SELECT ", "NOT ", "a", ""},
		"signs":       {"SELECT ", "- ", "a", ""},
		"sums":        {"SELECT ", "", "a", " + a"},
		"comparisons": {"SELECT ", "", "a", " = a"},
		"null tests":  {"SELECT ", "", "a", " IS NULL"},
		"subscripts":  {"SELECT ", "", "a", "[0]"},
		"subqueries":  {"", "SELECT a FROM (", "SELECT a", ")"},
		"with":        {"", "WITH u AS (", "SELECT a", ") SELECT a"},
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			nested := func(n int) string {
				return shape.before + strings.Repeat(shape.open, n) + shape.middle + strings.Repeat(shape.close, n)
			}
			script, err := parseBasic(nested(maxDepth - 1))
			if err != nil {
				t.Fatalf("at the limit: %v", err)
			}
			checkReparses(t, script.Statement)
			for _, n := range []int{maxDepth, 50_000} {
				if _, err := parseBasic(nested(n)); err == nil || !strings.Contains(err.Error(), "200 levels deep") {
					t.Errorf("%d deep: got %v, want an error about nesting", n, err)
				}
			}
		})
	}
}

func TestLongListsStayFlat(t *testing.T) {
	const n = 20_000
	for _, text := range []string{
		"k IN ('a'" + strings.Repeat(", 'a'", n-2) + ")",
		"k = 1" + strings.Repeat(" OR (k = 1 AND j = 2)", n-1),
	} {
		e, err := ParseExpr(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(Children(e)); got != n {
			t.Errorf("%s has %d operands, want %d", excerpt(text), got, n)
		}
		checkExprReparses(t, e)
	}
}

func TestLongNamesAreLeftToPinot(t *testing.T) {
	query := "SELECT " + strings.Repeat("é", maxNameLength)
	for text, want := range map[string]bool{query: true, query + "e": false, "EXPLAIN REWRITE " + query + "e": true} {
		if _, err := parseBasic(text); (err == nil) != want {
			t.Errorf("%s: got error %v, want accepted = %v", excerpt(text), err, want)
		}
	}
}

func BenchmarkParseAndPrint(b *testing.B) {
	const tile = `SELECT DISTINCTCOUNTHLL(correlationid) AS "Off Net" FROM cdr_events WHERE on_off_net = 'off_net'
		AND callstarttimemillis >= 1771804800000 AND callstarttimemillis <= 1774224000000 AND (orgid = 'org1'`
	for name, terms := range map[string]int{"tile": 0, "2000 terms": 2_000, "20000 terms": 20_000} {
		text := tile + strings.Repeat(" OR orgid = 'org2'", terms) + ")"
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				script, err := parseBasic(text)
				if err != nil {
					b.Fatal(err)
				}
				_ = script.Statement.String()
			}
		})
	}
}
