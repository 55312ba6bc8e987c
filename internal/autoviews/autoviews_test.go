package autoviews

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/advisor"
	"decant/internal/autoviews/policy"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

func newStore(t *testing.T) kv.Store {
	t.Helper()
	store, err := kv.OpenBolt(filepath.Join(t.TempDir(), "catalog.db"))
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWritersAtOnceLoseNoDecision(t *testing.T) {
	b := books{newStore(t)}
	const writers = 8
	var writing sync.WaitGroup
	for i := range writers {
		writing.Go(func() {
			ban := policy.Step{Decision: policy.Decision{Action: policy.Forbid, View: pinot.TableName(rune('a' + i))}}
			made, err := b.updateLedger(t.Context(), func(ledger *policy.Ledger) bool {
				ledger.Record(ban)
				return false
			})
			if err != nil || len(made) != 1 {
				t.Errorf("made %v: %v", made, err)
			}
		})
	}
	writing.Wait()
	ledger, _, err := read[policy.Ledger](t.Context(), b, ledgerKey)
	must(t, err)
	history, _, err := read[[]policy.Decision](t.Context(), b, decisionsKey)
	must(t, err)
	if len(ledger.Bans) != writers || len(*history) != writers {
		t.Errorf("got the bans %v and the decisions %v", ledger.Bans, *history)
	}
}

func TestDeclinedViewsDoNotCrowdOutOtherDecisions(t *testing.T) {
	history := []policy.Decision{{Action: policy.Create}}
	for i := range timerange.Instant(mostDecisions) {
		history = withLatest(history, []policy.Decision{{At: 2 * i, Action: policy.Decline}, {At: 2*i + 1, Action: policy.Decline}})
	}
	if len(history) != mostDecisions+1 || history[0].At != 2*mostDecisions-1 || history[mostDecisions].Action != policy.Create {
		t.Errorf("got %d decisions, from %v to %v", len(history), history[0], history[len(history)-1])
	}
}

func TestACallerSeesOnlyWhatIsAboutTheirTables(t *testing.T) {
	all := &Overview{
		Views:     []Listed{{Name: "a", Table: "sales"}, {Name: "b", Table: "salaries"}},
		Decisions: []policy.Decision{{Table: "salaries"}, {Table: "sales"}},
	}
	got, err := all.within(func(table pinot.TableName) (bool, error) { return table == "sales", nil })
	if err != nil || !slices.Equal(got.Views, all.Views[:1]) || len(got.Decisions) != 1 || got.Decisions[0].Table != "sales" {
		t.Errorf("got %+v, %v", got, err)
	}
	unknown := errors.New("cannot check")
	if _, err := all.within(func(pinot.TableName) (bool, error) { return false, unknown }); !errors.Is(err, unknown) {
		t.Errorf("a check that fails gives %v", err)
	}
}

// A user's change may come between the survey and the drop.
func TestAViewThatAUserTouchesIsClaimedAndSpared(t *testing.T) {
	const query = "SELECT COUNT(*) FROM sales"
	name := nameFor(advisor.Draft{Table: "sales", Create: &sql.CreateView{Name: pinot.TableName("sales_totals").AsWritten(), QueryText: query}})
	altering := func(edit func(*catalog.View)) func(context.Context, *catalog.Catalog) error {
		return func(ctx context.Context, c *catalog.Catalog) error {
			return c.Alter(ctx, "auto", func(view *catalog.View) error {
				edit(view)
				return nil
			})
		}
	}
	creating := func(view *catalog.View) func(context.Context, *catalog.Catalog) error {
		return func(ctx context.Context, c *catalog.Catalog) error { return c.Create(ctx, view) }
	}
	for what, touch := range map[string]func(context.Context, *catalog.Catalog) error{
		"nothing": nil,
		"a property": altering(func(view *catalog.View) {
			view.Properties = map[string]string{catalog.AutomaticProperty: "true", "retention": "400d"}
		}),
		"a pause":     altering(func(view *catalog.View) { view.Policy.Paused = true }),
		"an index":    altering(func(view *catalog.View) { view.Indexes = []catalog.Index{{Name: "i"}} }),
		"a sink":      altering(func(view *catalog.View) { view.Sinks = []catalog.Sink{{Name: "s"}} }),
		"a new name":  altering(func(view *catalog.View) { view.Name = "auto_mine" }),
		"a reader":    creating(&catalog.View{ID: "reader", Name: "reader", Plain: true, WholeInputs: []pinot.TableName{name}}),
		"a successor": creating(&catalog.View{ID: "next", Name: name, Base: "sales", Replaces: "auto"}),
	} {
		t.Run(what, func(t *testing.T) {
			c := catalog.New(newStore(t))
			must(t, c.Create(t.Context(), &catalog.View{ID: "auto", Name: name, Base: "sales", Query: query, Properties: map[string]string{catalog.AutomaticProperty: "true"}}))
			judged := c.Snapshot().View("auto")
			if touch != nil {
				must(t, touch(t.Context(), c))
			}
			touched := c.Snapshot().View("auto")
			claimed := !touched.Automatic() || claimOn(touched, c.Snapshot()) != ""
			err := c.DropAutomatic(t.Context(), judged)
			if spared := c.Snapshot().View("auto") != nil; spared != (touch != nil) || spared != claimed {
				t.Errorf("claimed is %v, and the drop gave %v", claimed, err)
			}
		})
	}
}

func TestAKeptViewIsNotDropped(t *testing.T) {
	c := catalog.New(newStore(t))
	must(t, c.Create(t.Context(), &catalog.View{ID: "auto", Name: "auto", Properties: map[string]string{catalog.AutomaticProperty: "true"}}))
	before := c.Snapshot().View("auto")
	must(t, c.Keep(t.Context(), "auto"))
	for _, judged := range []*catalog.Entry{before, c.Snapshot().View("auto")} {
		if err := c.DropAutomatic(t.Context(), judged); !errors.Is(err, catalog.ErrChanged) {
			t.Errorf("the drop gave %v", err)
		}
	}
}
