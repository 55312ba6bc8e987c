package verify

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"decant/broker"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/verify/answers"
)

func compile(t *testing.T, text string) *merge.Program {
	t.Helper()
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	table := &pinot.Table{Name: "t", Schema: pinot.Schema{Dimensions: []pinot.Field{{Name: "k", Type: pinot.Long}, {Name: "x", Type: pinot.Double}}}}
	bound, err := rel.Bind(script.Statement.(*sql.Select), table, rel.Dialect{})
	if err != nil {
		t.Fatal(err)
	}
	program, err := merge.Compile(bound, aggregate.Mode{HLLSize: 8})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func replyOf(t *testing.T, types, rows string) *answers.Reply {
	t.Helper()
	list := `["` + strings.ReplaceAll(types, " ", `","`) + `"]`
	reply, err := decode(fmt.Appendf(nil, `{"resultTable":{"dataSchema":{"columnNames":%[1]s,"columnDataTypes":%[1]s},"rows":%s}}`, list, rows))
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestDiff(t *testing.T) {
	proof := standard{upTo: summed, rounding: 1e-6}
	for _, test := range []struct{ items, order, types, rows, alike, unlike string }{
		{"k, COUNT(*)", "", "LONG LONG", "[[1,5],[2,6]]", "[[2,6],[1,5]]", "[[1,6],[2,5]]"},
		{"k", "", "LONG", "[[9007199254740992],[9007199254740993]]", "[[9007199254740993],[9007199254740992]]", "[[9007199254740992],[9007199254740992]]"},
		{"k, COUNT(*)", "ORDER BY COUNT(*)", "LONG LONG", "[[1,5],[2,5],[3,6]]", "[[2,5],[1,5],[3,6]]", "[[3,6],[1,5],[2,5]]"},
		{"k, SUM(x)", "", "LONG DOUBLE", "[[1,1.0E9],[2,5.0E-17]]", "[[1,1.0000000001E9],[2,-3.0E-17]]", "[[1,1.0E9],[2,0.01]]"},
		{"SUM(x), MAX(x)", "", "DOUBLE DOUBLE", "[[0.3,1.0],[0.30000000000000004,2.0]]", "[[0.30000000000000004,1.0],[0.3,2.0]]", "[[0.3,1.0],[0.3,2.0000001]]"},
		{"k, AVG(x)", "", "LONG DOUBLE", `[[1,"-Infinity"],[2,null]]`, `[[2,null],[1,"-Infinity"]]`, `[[1,"-Infinity"],[2,0.0]]`},
		{"DISTINCTCOUNTHLL(x), PERCENTILETDIGEST(x, 99)", "", "LONG DOUBLE", "[[100,7.0]]", "[[100,900.0]]", "[[101,7.0]]"},
		{"FLOOR(SUM(x)), FLOOR(MAX(x))", "", "DOUBLE DOUBLE", "[[3.0,3.0]]", "[[2.0,3.0]]", "[[3.0,2.0]]"},
		{"VAR_POP(x)", "", "DOUBLE", "[[0.0]]", "[[1.0E-12]]", "[[0.0],[0.0]]"},
	} {
		text := fmt.Sprintf("SELECT %s FROM t GROUP BY k %s", test.items, test.order)
		program, want := compile(t, text), replyOf(t, test.types, test.rows)
		if err := diff(program, replyOf(t, test.types, test.alike), want, proof); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if diff(program, replyOf(t, test.types, test.unlike), want, proof) == nil {
			t.Errorf("%s: %s passes for %s", text, test.unlike, test.rows)
		}
	}
}

func TestAnIncompleteReplyIsNoEvidence(t *testing.T) {
	for _, flaw := range []string{
		`"partialResult":true`, `"numGroupsLimitReached":true`, `"groupsTrimmed":true`, `"rlsFiltersApplied":true`,
		`"numServersQueried":2,"numServersResponded":1`, `"exceptions":[{"errorCode":305}]`,
	} {
		if _, err := decode([]byte(`{"resultTable":{"dataSchema":{"columnNames":["n"]},"rows":[[1]]},` + flaw + `}`)); err == nil {
			t.Errorf("a reply with %s was accepted", flaw)
		}
	}
}

func TestABusyVerifierHoldsUpNoQuery(t *testing.T) {
	skipped := 0
	v := New(Config{Concurrency: 2, Log: slog.New(slog.DiscardHandler), Report: func(verdict Verdict) {
		if verdict == Skipped {
			skipped++
		}
	}})
	for range 100 { // and nothing runs
		v.Take(broker.Sample{})
	}
	if skipped != 100-cap(v.waiting) {
		t.Errorf("%d samples were skipped", skipped)
	}
}
