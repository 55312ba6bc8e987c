package aggregate

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"decant/internal/local/recorded"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

func TestMain(m *testing.M) { recorded.Main(m) }

// examples has a call of every function that a query may use. Those of arrays, and those that Pinot finishes,
// need a running one and are left to TestDifferential.
var examples = []string{
	"COUNT(*)", "COUNT(note)", "SUM(n)", "MIN(n)", "MAX(n)", "AVG(n)", "MINMAXRANGE(n)", "BOOL_AND(paid)", "BOOL_OR(paid)",
	"SUMPRECISION(n)", "SUMPRECISION(n, 1)", "SUMPRECISION(n, 5, 2)", "VAR_POP(n)", "VAR_SAMP(n)", "STDDEV_POP(n)", "STDDEV_SAMP(n)",
	"DISTINCTCOUNT(city)", "COUNT(DISTINCT n)", "DISTINCTCOUNTHLL(city)", "DISTINCTCOUNTHLL(n, 12)", "DISTINCTCOUNTHLLPLUS(city)",
	"DISTINCTCOUNTTHETASKETCH(city)", "PERCENTILETDIGEST(n, 100)", "PERCENTILEKLL(n, 50)",
	"SUMINT(id)", "SUMLONG(n)", "MINLONG(n)", "MAXLONG(n)", "MINSTRING(city)", "MAXSTRING(city)",
	"COVAR_POP(amount, n)", "COVAR_SAMP(amount, n)", "SKEWNESS(n)", "KURTOSIS(n)",
	"FIRSTWITHTIME(city, id, 'STRING')", "LASTWITHTIME(paid, id, 'BOOLEAN')", "HISTOGRAM(n, 0, 10, 4)",
	"DISTINCTCOUNTOFFHEAP(city)", "DISTINCTCOUNTBITMAP(n)", "DISTINCTSUM(n)", "DISTINCTAVG(n)",
	"DISTINCTCOUNTSMARTHLL(city)", "DISTINCTCOUNTSMARTHLLPLUS(city)", "DISTINCTCOUNTSMARTULL(city)", "DISTINCTCOUNTULL(n, 4)",
	"MODE(n)", "MODE(id, 'AVG')", "PERCENTILE(n, 50)", "PERCENTILE(n, 100)", "PERCENTILESMARTTDIGEST(n, 30)",
	"FUNNELCOUNT(STEPS(city <> 'Rome', n > 3), CORRELATE_BY(n))",
	"DISTINCTCOUNTTHETASKETCH(city, '', 'n > 3', 'n < 8', 'SET_DIFF(SET_UNION($1, $0), SET_INTERSECT($1, $2))')",
}

func mustCall(t *testing.T, text string) *sql.Call {
	t.Helper()
	e, err := sql.ParseExpr(text)
	if err != nil {
		t.Fatal(err)
	}
	return e.(*sql.Call)
}

func modeOf(engine recorded.Engine) Mode {
	return Mode{Profile: engine.Profile(), Nulls: engine.Nulls, CountsNulls: engine.MultiStage, HLLSize: 8}
}

func TestEveryFunctionHasAnExample(t *testing.T) {
	for name, f := range functions {
		calls := func(example string) bool { return mustCall(t, example).Func() == name }
		if !f.raw && !f.multiValue && !f.needs[0].Facts().Foreign && !slices.ContainsFunc(examples, calls) {
			t.Errorf("add a call of %s to the examples", name)
		}
	}
}

// merged reads a measure's states from each of some filters' rows, and finishes it.
func merged(t *testing.T, engine recorded.Engine, m *Measure, filters ...string) (pinot.Value, error) {
	t.Helper()
	var totals []Accumulator
	for _, state := range m.States {
		total, _ := state.New() // Parse has made one
		read := &sql.Select{From: recorded.Table.Name.Source()}
		for _, cell := range state.Read(state.Arg) {
			read.Items = append(read.Items, sql.SelectItem{Expr: cell})
		}
		byValue := state.Kind.Facts().ByValue
		grouping := ""
		if byValue {
			read.Items = append(read.Items, sql.SelectItem{Expr: sql.Fn("COUNT", &sql.Star{})})
			grouping = fmt.Sprint(" GROUP BY ", state.Arg)
		}
		for _, filter := range filters {
			if state.Filter != nil {
				filter = fmt.Sprintf("%s AND %v", filter, state.Filter)
			}
			query := fmt.Sprintf("%v WHERE %s%s", read, filter, grouping)
			for _, row := range engine.Rows(t, query) {
				if byValue {
					total.(Collector).Collect(row[0], engine.Ask(t, query).Table.Schema.Types[0], row[1].Int())
					continue
				}
				cells, err := state.Adapt(row)
				if err == nil {
					err = total.Add(cells)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		if state.Kind.Facts().Opaque { // as a view would give it back
			stored := total.Cells()
			total, _ = state.New()
			if err := total.Add(stored); err != nil {
				t.Fatal(err)
			}
		}
		totals = append(totals, total)
	}
	return m.Finish(totals)
}

// same lets a whole number equal a double, since the caller gives a value its type.
func same(got, want pinot.Value) bool {
	if got.IsNull() || want.IsNull() || got.Text() != "" || want.Text() != "" {
		return got.IsNull() == want.IsNull() && got.Text() == want.Text()
	}
	return got == want || math.Abs(got.Float()-want.Float()) < 1e-9
}

func skipIfForwarded(t *testing.T, err error) {
	t.Helper()
	if err != nil && reason.Of(err, reason.InternalError).Code == reason.NullHandling {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestMergedStatesGivePinotsValue(t *testing.T) {
	for _, engine := range recorded.Engines[:3] {
		for _, example := range examples {
			t.Run(engine.String()+"/"+example, func(t *testing.T) {
				m, err := Parse(mustCall(t, example), modeOf(engine))
				skipIfForwarded(t, err)
				whole := "SELECT " + example + " FROM recorded WHERE id > 0"
				if engine.MultiStage && engine.Try(t, whole) == nil {
					t.Skip("this engine refuses the call, and so does the probe for the query's names")
				}
				want := engine.Rows(t, whole)[0][0]
				if got, err := merged(t, engine, m, "id IN (1, 2, 8)", "id BETWEEN 3 AND 7"); err != nil || !same(got, want) {
					t.Errorf("got %v (%v), want %v", got, err, want)
				}
				if wantType := engine.Ask(t, whole).Table.Schema.Types[0]; !engine.MultiStage && m.Type() != wantType {
					t.Errorf("got the type %s, want %s", m.Type(), wantType)
				}
			})
		}
	}
}

// A query that matches no row is answered by a probe, so these values serve groups that a FILTER empties.
func TestValuesOfAnEmptiedGroup(t *testing.T) {
	for _, engine := range recorded.Engines[:2] {
		for _, example := range examples {
			t.Run(engine.String()+"/"+example, func(t *testing.T) {
				m, err := Parse(mustCall(t, example), modeOf(engine))
				skipIfForwarded(t, err)
				if m.Facts().FailsOnEmptyGroup {
					t.Skip("such a query is forwarded")
				}
				got, err := merged(t, engine, m)
				if m.Facts().FailsOnNoRows || m.Facts().BreaksTies {
					if err == nil {
						t.Errorf("got %v, want the query to be left to Pinot", got)
					}
					return
				}
				query := "SELECT " + example + " FILTER (WHERE id = 1), COUNT(*) FROM recorded WHERE city = 'Lima' GROUP BY city"
				if m.name == "distinctcountoffheap" && engine.Try(t, query) == nil {
					t.Skip("Pinot refuses it beside GROUP BY")
				}
				if want := engine.Rows(t, query)[0][0]; err != nil || !same(got, want) {
					t.Errorf("got %v (%v), want %v", got, err, want)
				}
			})
		}
	}
}

func TestRefusedCalls(t *testing.T) {
	for text, want := range map[string]string{
		"MAX(DISTINCT n)": "take DISTINCT", "SUM(*)": "only COUNT takes *", "SUM(n, n)": "number of arguments",
		"DISTINCTCOUNTRAWHLL(n)": "may differ", "DISTINCTCOUNTHLL(n, id)": "must be a literal", "DISTINCTCOUNTHLL(n, 19)": "too large",
		"PERCENTILEKLL(n, 101)": "from 0 to 100", "PERCENTILETDIGEST(n)": "missing", "SUMPRECISION(n, 0)": "from 1 to 1000",
		"DISTINCTCOUNTTHETASKETCH(n, 'p=1')": "only the parameter", "MODE(n, 'min')": "'MIN', 'MAX' or 'AVG'", "DISTINCTCOUNT(1)": "reads no column",
		"HISTOGRAM(n, 0, 1, 5000)": "from 1 to 1000 bins", "HISTOGRAM(n, 5)": "from 1 to 1000 bins", "LASTWITHTIME(n, id, 'BYTES')": "type BYTES",
		"FUNNELCOUNT(STEPS(n + 1 = 2), CORRELATE_BY(id))": "compare columns with literals", "FUNNELCOUNT(n)": "it takes STEPS",
		"FUNNELCOUNT(STEPS(n = 2), CORRELATE_BY(id), SETTINGS('partitioned'))": "not 'partitioned'",
		"DISTINCTCOUNTTHETASKETCH(n, '', 'id = 1', '$2')":                      "not one of its sets", "PERCENTILESMARTTDIGEST(n, 5, 'threshold=1')": "no further parameter",
	} {
		if _, err := Parse(mustCall(t, text), Mode{HLLSize: 8}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestAnExtremeOfNaNIsLeftToPinot(t *testing.T) {
	m, err := Parse(mustCall(t, "MIN(amount)"), Mode{})
	if err != nil {
		t.Fatal(err)
	}
	least, _ := m.States[0].New() // Parse has made one
	for _, f := range []float64{1, math.NaN(), 0} {
		if err := least.Add([]pinot.Value{pinot.Real(f)}); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := m.Finish([]Accumulator{least}); err == nil {
		t.Errorf("got %v", got)
	}
}
