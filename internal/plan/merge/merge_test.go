package merge

import (
	"errors"
	"fmt"
	"testing"

	"decant/internal/aggregate"
	"decant/internal/local/recorded"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
)

func TestMain(m *testing.M) { recorded.Main(m) }

func compile(t *testing.T, engine recorded.Engine, text string) *Program {
	t.Helper()
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	bound, err := rel.Bind(script.Query(), recorded.Table, rel.Dialect{Profile: engine.Profile()})
	if err != nil {
		t.Fatal(err)
	}
	program, err := Compile(bound, aggregate.Mode{Profile: engine.Profile(), Nulls: engine.Nulls, CountsNulls: engine.MultiStage, HLLSize: 8})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// finish merges the states of two parts of the table, and finishes them with Pinot's types.
func finish(t *testing.T, engine recorded.Engine, query string) ([][]Cell, error) {
	t.Helper()
	program := compile(t, engine, query)
	groups := program.NewGroups()
	for _, side := range []sql.Operator{sql.Le, sql.Gt} {
		where := sql.Apply(sql.And, program.Query.Filter, sql.Apply(side, sql.Col("id"), sql.Int(2)))
		for _, leg := range program.Legs(program.FromRows(recorded.Table.Name, where, true), 100) {
			if err := groups.Add(leg, engine.Ask(t, leg.Select.String()), pinot.Zone{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	probe := &sql.Select{From: recorded.Table.Name.Source(), GroupBy: program.Query.Keys}
	for i, e := range program.Typed {
		probe.Items = append(probe.Items, Aliased(e, i))
	}
	return groups.Finish(engine.Ask(t, probe.String()).Table.Schema.Types)
}

func checkAnswer(t *testing.T, engine recorded.Engine, query string) {
	t.Run(engine.String()+"/"+query, func(t *testing.T) {
		rows, err := finish(t, engine, query)
		if err != nil {
			t.Fatal(err)
		}
		written := make([][][]byte, len(rows))
		for i, row := range rows {
			for _, cell := range row {
				written[i] = append(written[i], cell.Value.AppendJSON(nil, cell.Type))
			}
		}
		if got, want := fmt.Sprintf("%s", written), fmt.Sprintf("%s", engine.Ask(t, query).Table.Cells); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestFinishingGivesPinotsRows(t *testing.T) {
	for _, engine := range recorded.Engines {
		for _, query := range []string{
			"SELECT SUM(n), COUNT(*), AVG(n), MAX(n) - MIN(n) FROM recorded",
			"SELECT city, SUM(n) / COUNT(*), ABS(SUM(n)) FROM recorded GROUP BY city ORDER BY city",
			"SELECT UPPER(city), paid, COUNT(DISTINCT n) FROM recorded GROUP BY city, paid ORDER BY city DESC, paid",
			"SELECT city, SUM(n) FILTER (WHERE id > 5), COUNT(*) FROM recorded GROUP BY city ORDER BY city",
			"SELECT city, SUM(n) FROM recorded GROUP BY city HAVING SUM(n) BETWEEN 3 AND 14 OR COUNT(*) IN (1) ORDER BY 2 DESC",
			"SELECT city, COUNT(*) FROM recorded GROUP BY city HAVING NOT MAX(n) >= 7 ORDER BY SUM(n) LIMIT 1",
			"SELECT city, CASE WHEN SUM(n) > 5 THEN 'big' ELSE 'small' END FROM recorded GROUP BY city ORDER BY city",
			"SELECT note, COUNT(*) FROM recorded GROUP BY note ORDER BY note",
			"SELECT note, COUNT(*) FROM recorded GROUP BY note ORDER BY note DESC",
			"SELECT id, n FROM recorded WHERE n > 0 ORDER BY n DESC, id LIMIT 3 OFFSET 1",
		} {
			checkAnswer(t, engine, query)
		}
	}
}

func TestNullsAfterGrouping(t *testing.T) {
	singleStage, multiStage := recorded.Engine{Nulls: true}, recorded.Engine{MultiStage: true, Nulls: true}
	const sums = "SELECT city, SUM(amount) FROM recorded GROUP BY city "
	for _, query := range []string{
		sums + "ORDER BY 2", sums + "ORDER BY 2 DESC", sums + "ORDER BY 2 NULLS FIRST", sums + "ORDER BY 2 DESC NULLS LAST",
		"SELECT city, MAX(amount) + 1 FROM recorded GROUP BY city ORDER BY city",
	} {
		checkAnswer(t, singleStage, query)
		checkAnswer(t, multiStage, query)
	}
	const testsANull = sums + "HAVING NOT SUM(amount) > 50 ORDER BY city"
	checkAnswer(t, multiStage, testsANull)
	if rows, err := finish(t, singleStage, testsANull); err == nil {
		t.Errorf("got %v, want the single-stage engine's test of a null to be left to it", rows)
	}
}

func TestAnIncompleteReplyIsRefused(t *testing.T) {
	engine := recorded.Engine{}
	program := compile(t, engine, "SELECT city, SUM(n) FROM recorded GROUP BY city")
	add := func(limit int, damage func(*pinot.Result)) error {
		leg := program.Legs(program.FromRows(recorded.Table.Name, nil, true), limit)[0]
		result := engine.Ask(t, leg.Select.String())
		damage(result)
		return program.NewGroups().Add(leg, result, pinot.Zone{})
	}
	const cities = 4
	if err := add(cities, func(*pinot.Result) {}); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := add(cities-1, func(*pinot.Result) {}); !errors.Is(err, pinot.ErrGroupsLost) {
		t.Errorf("over the limit: got %v", err)
	}
	if add(cities, func(r *pinot.Result) { r.Table.Cells = r.Table.Cells[1:] }) == nil {
		t.Error("a reply that lacks a group was merged")
	}
	if add(cities, func(r *pinot.Result) { r.Table.Cells[0] = r.Table.Cells[0][1:] }) == nil {
		t.Error("a reply that lacks a cell was merged")
	}
}

func TestEveryPartMustShowItsMarker(t *testing.T) {
	engine := recorded.Engine{}
	program := compile(t, engine, "SELECT SUM(n) FROM recorded")
	source := program.FromRows(recorded.Table.Name, sql.Apply(sql.Eq, sql.Col("city"), sql.Str("Oslo")), true)
	// The last row of each of the two segments stands for a part's marker. Neither is in Oslo.
	isLast := sql.Apply(sql.In, sql.Col("id"), sql.Int(4), sql.Int(8))
	source.Marker = &sql.Case{Whens: []sql.When{{If: isLast, Then: sql.Int(1)}}, Else: sql.Int(0)}
	want := engine.Rows(t, "SELECT SUM(n) FROM recorded WHERE city = 'Oslo'")[0][0]
	for parts, wantErr := range map[int]error{1: ErrPartMissing, 2: nil, 3: ErrPartMissing} {
		source.Parts = parts
		leg := program.Legs(source, 100)[0]
		groups := program.NewGroups()
		if err := groups.Add(leg, engine.Ask(t, leg.Select.String()), pinot.Zone{}); !errors.Is(err, wantErr) {
			t.Errorf("%d parts: got %v, want %v", parts, err, wantErr)
		}
		if rows, err := groups.Finish(nil); wantErr == nil && (err != nil || rows[0][0].Value != want) {
			t.Errorf("got %v (%v), want %v, with no marker counted", rows, err, want)
		}
	}
}
