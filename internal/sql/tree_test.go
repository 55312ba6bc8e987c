package sql

import (
	"fmt"
	"testing"
)

func mustParseExpr(t *testing.T, text string) Expr {
	t.Helper()
	e, err := ParseExpr(text)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestReplaceReachesEveryOperandAndKeepsTheOriginal(t *testing.T) {
	const text = "CASE a WHEN f(a) FILTER (WHERE a) THEN CAST(a AS INT) ELSE EXTRACT(DAY FROM -a) END AND a"
	const want = "CASE a AND b WHEN f(a AND b) FILTER (WHERE a AND b) THEN CAST(a AND b AS INT) " +
		"ELSE EXTRACT(DAY FROM -(a AND b)) END AND a AND b"
	original, both := mustParseExpr(t, text), mustParseExpr(t, "a AND b")
	replaced := Replace(original, func(e Expr) Expr {
		if e.String() == "a" {
			return both
		}
		return nil
	})
	if replaced.String() != want || original.String() != text {
		t.Errorf("got %s from %s, want %s", replaced, original, want)
	}
	checkExprReparses(t, replaced)
}

func TestFindSearchesFromTheTopLeft(t *testing.T) {
	isCall := func(e Expr) bool { _, ok := e.(*Call); return ok }
	for text, want := range map[string]string{"1 + f(g(a)) + h(b)": "f(g(a))", "a + 1": "<nil>"} {
		if got := fmt.Sprint(Find(mustParseExpr(t, text), isCall)); got != want {
			t.Errorf("in %s: got %s, want %s", text, got, want)
		}
	}
}

func TestApplySkipsAbsentTerms(t *testing.T) {
	if got := Apply(And, nil, nil); got != nil {
		t.Errorf("got %s, want nil", got)
	}
	if a := Col("a"); Apply(Or, nil, a) != Expr(a) {
		t.Errorf("got %s, want %s", Apply(Or, nil, a), a)
	}
}
