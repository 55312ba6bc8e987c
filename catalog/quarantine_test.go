package catalog

import (
	"testing"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

func viewOver(name, input pinot.TableName, plain bool) *View {
	view := newView(name)
	view.States, view.WholeInputs, view.Plain = nil, []pinot.TableName{input}, plain
	return view
}

// openStack has the view top over the plain view middle, over bottom.
func openStack(t *testing.T, quarantined timerange.Instant) *Catalog {
	c, bottom := open(t, stores["bbolt"](t)), newView("bottom")
	bottom.Quarantined = quarantined
	for _, view := range []*View{bottom, viewOver("middle", "bottom", true), viewOver("top", "middle", false)} {
		want(t, c.Create(t.Context(), view), nil)
	}
	return c
}

func TestAStackStaysQuarantinedUntilItIsRebuilt(t *testing.T) {
	for name, mend := range map[string]func(*testing.T, *Catalog){
		"bottom is rebuilt": func(t *testing.T, c *Catalog) {
			want(t, c.LiftQuarantine(t.Context(), c.Snapshot().Object("bottom")), nil)
		},
		"bottom is replaced": func(t *testing.T, c *Catalog) {
			next := newView("bottom")
			next.Replaces = c.Snapshot().Object("bottom").ID
			want(t, c.Create(t.Context(), next), nil)
			want(t, c.Swap(t.Context(), next.ID), nil)
		},
		"middle is replaced": func(t *testing.T, c *Catalog) {
			next := viewOver("middle", "events", true)
			next.Replaces = c.Snapshot().Object("middle").ID
			want(t, c.Create(t.Context(), next), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := openStack(t, 0)
			refused := func() bool { return c.Snapshot().CheckQuarantine(c.Snapshot().Object("top")) != nil }
			if mend(t, c); refused() {
				t.Fatal("a sound stack is quarantined")
			}
			c = openStack(t, 5)
			if mend(t, c); !refused() {
				t.Fatal("top is released, and still has the wrong rows")
			}
			if want(t, c.LiftQuarantine(t.Context(), c.Snapshot().Object("top")), nil); refused() {
				t.Error("top is rebuilt, and still quarantined")
			}
		})
	}
}
