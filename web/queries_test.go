package web

import (
	"fmt"
	"testing"

	"decant/catalog"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
)

func TestTotalsAndSearchCoverTheShapesThatAreNotListed(t *testing.T) {
	shapes := make([]traffic.Shape, 448)
	for i := range shapes {
		shapes[i] = traffic.Shape{Text: fmt.Sprintf("SELECT c%d FROM t", i), Tables: []pinot.TableName{"t"}, Count: 2, Missed: 2}
	}
	shapes[447].View, shapes[447].Count = "v", 41
	page := pageOf(shapes, "", "")
	if totals := page.Totals; len(page.Shapes) != maxShown || totals.Shapes != 448 || totals.Queries != 935 || totals.MissingShapes != 447 {
		t.Errorf("got %d shapes, and the totals %+v", len(page.Shapes), totals)
	}
	for _, filter := range [][2]string{{"hit", ""}, {"all", "C447"}} {
		page := pageOf(shapes, filter[0], filter[1])
		if len(page.Shapes) != 1 || page.Shapes[0].View != "v" || page.Totals.Queries != 935 {
			t.Errorf("%q: got %d shapes of %d queries", filter, len(page.Shapes), page.Totals.Queries)
		}
	}
}

func TestShapesNameOnlyTheViewsThatOneMaySee(t *testing.T) {
	shapes := []traffic.Shape{
		{View: "open"}, {View: "joined"},
		{Detail: "view open has no column k"}, {Detail: "view open has no column k, and view joined has no column k"},
	}
	withholdViews(shapes, []*catalog.Entry{{View: &catalog.View{Name: "open"}}})
	for i, want := range []string{"open", "?", "view open has no column k", ""} {
		if got := string(shapes[i].View) + shapes[i].Detail; got != want {
			t.Errorf("shape %d says %q, want %q", i, got, want)
		}
	}
}
