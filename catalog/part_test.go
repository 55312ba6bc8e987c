package catalog

import (
	"fmt"
	"strings"
	"testing"
)

func TestFiltersKeepJustTheRowsOfParts(t *testing.T) {
	// Three parts of 4, 6 and 3 stored rows share a segment.
	a := Part{Name: "s#0", Rows: 3, Shared: Place{"s", 0, 13}}
	b := Part{Name: "s#1", Rows: 3, Contents: Contents{Twins: 2}, Shared: Place{"s", 4, 13}}
	c := Part{Name: "s#2", Rows: 2, Shared: Place{"s", 10, 13}}
	own := Part{Name: "own", Rows: 5}
	rows := func(first, end int64) string { return inRows("s", first, end).String() }
	for _, test := range []struct {
		got  fmt.Stringer
		want string
	}{
		{InParts(), "$docId < 0"},
		{InParts(c, own, a, b), "$segmentName IN ('own', 's')"},
		{InParts(b, a), rows(0, 10)},
		{InParts(c, a), rows(0, 4) + " OR " + rows(10, 13)},
		{InParts(own, b), rows(4, 10) + " OR $segmentName IN ('own')"},
		{InPartRows(b, 0, 2), rows(4, 6)},
		{InPartRows(b, 2, 100), rows(6, 10)},
	} {
		if got := bare.Replace(test.got.String()); got != bare.Replace(test.want) {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

// bare drops the printer's quotes and brackets.
var bare = strings.NewReplacer(`"`, "", "(", "", ")", "")
