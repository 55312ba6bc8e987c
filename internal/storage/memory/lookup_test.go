package memory

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
)

// The end-to-end tests show that a lookup holds Pinot's results. These show when one is made and used.

// lookupFixture is a view with the key k, and a broker whose replies a test sets.
type lookupFixture struct {
	*Store
	view *catalog.View
	now  time.Time
	// all and passing are the rows of the replies without a LIKE and with one: marker, k and count.
	all, passing string
	queries      int
}

func newLookupFixture(t *testing.T) *lookupFixture {
	f := &lookupFixture{
		now: time.Unix(1e9, 0), all: `[1,"",1],[0,"ab",1],[0,"b",2]`, passing: `[1,"",1],[0,"ab",1]`,
		view: &catalog.View{
			Keys:   []catalog.Key{{Column: "k", Type: pinot.String}},
			States: []catalog.State{{Kind: aggregate.Rows, Columns: []string{"n"}}},
		},
	}
	f.Store = NewStore(Config{Budget: 1 << 20, Ask: f.reply, Now: func() time.Time { return f.now }, Log: slog.New(slog.DiscardHandler)})
	f.hold(t, "old", "ab", "b", "b")
	return f
}

func (f *lookupFixture) reply(_ context.Context, query pinot.Query) (*pinot.Result, error) {
	f.queries++
	rows := f.all
	if strings.Contains(query.SQL, "LIKE") {
		rows = f.passing
	}
	result := &pinot.Result{}
	return result, json.Unmarshal(fmt.Appendf(nil, `{"resultTable":{"dataSchema":{"columnDataTypes":["INT","STRING","LONG"]},"rows":[%s]}}`, rows), result)
}

// hold puts a part in memory, in which each row stands for one of the base table.
func (f *lookupFixture) hold(t *testing.T, name string, keys ...string) {
	b := newBuilder(fieldsOf(f.view))
	for _, k := range keys {
		if err := b.add([][]pinot.Value{{pinot.Text(k), pinot.Whole(1)}}); err != nil {
			t.Fatal(err)
		}
	}
	f.add(candidate{part: catalog.Part{Name: name}}, b.finish(nil))
}

// notFromMemory is the count of a query that must read the view's table.
const notFromMemory = -1

// expect counts a part's rows once for each wanted count, and lets the evaluator work after each.
func (f *lookupFixture) expect(t *testing.T, part, condition string, counts ...int64) {
	t.Helper()
	where, err := sql.ParseExpr(condition)
	if err != nil {
		t.Fatal(err)
	}
	program, err := merge.Compile(&rel.Block{}, aggregate.Mode{})
	if err != nil {
		t.Fatal(err)
	}
	total := sql.Fn("SUM", sql.Col("n"))
	source := merge.Source{Where: where, Reads: []merge.Read{{Cells: []sql.Expr{total}, Rows: total, Rollup: true}}}
	for i, want := range counts {
		got := int64(notFromMemory)
		if scan := f.Prepare(f.view, []catalog.Part{{Name: part}}, program, source, pinot.Zone{}, Storage{MaxGroups: 10}); scan != nil {
			got, err = scan.Into(t.Context(), program.NewGroups(), 1)
		}
		if got != want || err != nil {
			t.Fatalf("query %d for %s counts %d (%v), want %d", i+1, condition, got, err, want)
		}
		for len(f.lookups.wanted) > 0 {
			f.evaluate(t.Context(), <-f.lookups.wanted)
		}
		f.now = f.now.Add(time.Second)
	}
}

func (f *lookupFixture) expectQueries(t *testing.T, want int) {
	t.Helper()
	if f.queries != want {
		t.Errorf("Pinot was sent %d queries, want %d", f.queries, want)
	}
}

func TestAConditionIsEvaluatedOnceWhenItRecurs(t *testing.T) {
	f := newLookupFixture(t)
	f.expect(t, "old", "k LIKE 'a%'", notFromMemory, notFromMemory, 1, 1)
	f.expect(t, "old", "k LIKE 'a%' OR k = 'b'", 3)
	f.expectQueries(t, 2)
}

func TestAChangingLiteralCostsNoQueryAndEvictsNothing(t *testing.T) {
	f := newLookupFixture(t)
	f.expect(t, "old", "k LIKE 'a%'", notFromMemory, notFromMemory)
	for i := range 2 * mostLookups {
		f.expect(t, "old", fmt.Sprintf("k LIKE '%d'", i), notFromMemory)
	}
	f.expect(t, "old", "k LIKE 'a%'", 1)
	f.expectQueries(t, 2)
}

func TestAValueThatWasNotEvaluatedIsNotGuessed(t *testing.T) {
	f := newLookupFixture(t)
	f.expect(t, "old", "k LIKE 'a%'", notFromMemory, notFromMemory, 1)
	f.hold(t, "alike", "ab", "ab")
	f.expect(t, "alike", "k LIKE 'a%'", 2)

	f.hold(t, "new", "ac")
	f.all = `[1,"",1],[0,"ac",1]`
	f.passing = f.all
	f.expect(t, "new", "k LIKE 'a%'", notFromMemory, 1)
	f.expect(t, "old", "k LIKE 'a%'", 1)
	f.expectQueries(t, 4)
}

func TestADoubtfulReplyMakesNoLookup(t *testing.T) {
	for name, passing := range map[string]string{
		"the part was skipped":           ``,
		"only some rows of a value pass": `[1,"",1],[0,"b",1]`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newLookupFixture(t)
			f.passing = passing
			f.expect(t, "old", "k LIKE 'a%'", notFromMemory, notFromMemory, notFromMemory, notFromMemory)
			f.expectQueries(t, 2)
		})
	}
}

func TestTestsOfNullsAreLeftToTheTable(t *testing.T) {
	f := newLookupFixture(t)
	for _, condition := range []string{"k IS NULL", "COALESCE(k, 'a') LIKE 'a%'"} {
		f.expect(t, "old", condition, notFromMemory, notFromMemory, notFromMemory)
	}
	f.expectQueries(t, 0)
}
