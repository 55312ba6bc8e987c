package catalog

import (
	"testing"

	"decant/internal/pinot"
	"decant/internal/sql"
)

func TestAViewIsNotMadeOnOneThatHasGone(t *testing.T) {
	c := open(t, stores["bbolt"](t))
	want(t, c.Create(t.Context(), newView("bottom")), nil)
	read := c.Snapshot().Object("bottom")
	want(t, c.Create(t.Context(), viewOver("early", "bottom", false), read), nil)
	want(t, c.Drop(t.Context(), c.Snapshot().Object("early").ID), nil)
	want(t, c.Drop(t.Context(), read.ID), nil)
	want(t, c.Create(t.Context(), viewOver("late", "bottom", false), read), ErrInputGone)
}

func TestASwapHeedsReadersThatCameDuringTheBuild(t *testing.T) {
	column := func(name string) Column { return Column{Name: name, Type: pinot.Long, Expr: Expr{sql.Col(name)}} }
	for name, test := range map[string]struct {
		edit func(next, reader *View)
		want error
	}{
		"a column more":         {func(next, _ *View) { next.Columns = append(next.Columns, column("more")) }, nil},
		"a column less":         {func(next, _ *View) { next.Columns = nil }, ErrRead},
		"another type":          {func(next, _ *View) { next.Columns[0].Type = pinot.Double }, ErrRead},
		"nulls":                 {func(next, _ *View) { next.NullHandling = true }, ErrRead},
		"nulls that are heeded": {func(next, reader *View) { next.NullHandling, reader.NullHandling = true, true }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c, old, next, reader := open(t, stores["bbolt"](t)), newView("bottom"), newView("bottom"), viewOver("top", "middle", false)
			old.Columns, next.Columns = []Column{column("n")}, []Column{column("n")}
			next.Replaces = old.ID
			test.edit(next, reader)
			for _, view := range []*View{old, next, viewOver("middle", "bottom", true), reader} {
				want(t, c.Create(t.Context(), view), nil)
			}
			want(t, c.Swap(t.Context(), next.ID), test.want)
		})
	}
}
