package trial

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func replyOf(t *testing.T, rows string) *answers.Reply {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(
		`{"resultTable": {"dataSchema": {"columnDataTypes": ["DOUBLE", "STRING", "LONG", "DOUBLE"]}, "rows": ` + rows + `}}`))
	decoder.UseNumber()
	var reply answers.Reply
	if err := decoder.Decode(&reply); err != nil {
		t.Fatal(err)
	}
	return &reply
}

func TestCompare(t *testing.T) {
	const a, b = `[0.3, "a", 9007199254740992, 5.0]`, `[2.0, "b", 7, 0.0]`
	isPercentile := func(column int) bool { return column == 3 }
	for rows, want := range map[string]string{
		`[0.30000000001, "a", 9007199254740992, 5.0], ` + b: "same []",
		b + ", " + a:                              "reordered []",
		a + `, [2.0, "b", 7, 0.5]`:                "approximate [{false [2.0 b 7 0.0]} {true [2.0 b 7 0.5]}]",
		a + `, [2.00001, "b", 7, 0.5]`:            "different [{false [2.0 b 7 0.0]} {true [2.00001 b 7 0.5]}]",
		`[0.3, "a", 9007199254740993, 5.0], ` + b: "different [{false [0.3 a 9007199254740992 5.0]} {true [0.3 a 9007199254740993 5.0]}]",
		a + `, [2.0, "b", 7, null]`:               "different [{false [2.0 b 7 0.0]} {true [2.0 b 7 <nil>]}]",
		a:                                         "different [{false [2.0 b 7 0.0]}]",
		a + ", " + b + ", " + b:                   "different [{true [2.0 b 7 0.0]}]",
	} {
		d := compare(replyOf(t, "["+rows+"]"), replyOf(t, "["+a+", "+b+"]"), isPercentile)
		if got := fmt.Sprint(d.Verdict, " ", d.Rows); got != want {
			t.Errorf("%s: got %s, want %s", rows, got, want)
		}
	}
}
