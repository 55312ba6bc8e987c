package rel

import (
	"os"
	"strings"
	"testing"

	"decant/internal/aggregate"
	"decant/internal/reason"
	"decant/internal/sql"
)

// The file has the names in FunctionRegistry, TransformFunctionType and FilterKind of Pinot 1.5.1.
func TestEachOfPinotsFunctionsIsServedOrRefusedForItsOwnReason(t *testing.T) {
	names, err := os.ReadFile("testdata/functions.txt")
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(string(names)) {
		call := sql.Fn(name)
		classes := 0
		for _, in := range []bool{
			valueFunctions[name], arrayReducers[name], arrayFunctions[name], refusedFunctions[name] != "", MatchesJSON(call), aggregate.Is(call),
		} {
			if in {
				classes++
			}
		}
		if classes != 1 {
			t.Errorf("%s is in %d classes of function, want one", name, classes)
		}
	}
}

func TestSomeFunctionsAreServedOnlyInSomePlaces(t *testing.T) {
	for query, want := range map[string]reason.Code{
		"SELECT arrayLength(split(city, 'o')), SUM(n) FROM recorded GROUP BY 1":                            "",
		"SELECT split(city, 'o'), SUM(n) FROM recorded GROUP BY 1":                                         reason.MultiValue,
		"SELECT SUM(n) FROM recorded WHERE upper(split(city, 'o')) = 'A'":                                  reason.MultiValue,
		"SELECT JSON_EXTRACT_SCALAR(note, '$.a', 'INT_ARRAY'), SUM(n) FROM recorded GROUP BY 1":            reason.MultiValue,
		"SELECT SUM(n) FILTER (WHERE JSON_MATCH(note, 'a')) FROM recorded WHERE NOT JSON_MATCH(note, 'b')": "",
		"SELECT JSON_MATCH(note, 'a'), SUM(n) FROM recorded GROUP BY 1":                                    reason.UnsupportedFunction,
		"SELECT timezoneHour(city), SUM(n) FROM recorded GROUP BY 1":                                       reason.UnsupportedFunction,
		"SELECT timezoneHour(city, 0), SUM(n) FROM recorded GROUP BY 1":                                    "",
		"SELECT SUM(n) FROM recorded WHERE rand() > 0.5":                                                   reason.UnsupportedFunction,
	} {
		var got reason.Code
		if _, err := bind(t, singleStage, query); err != nil {
			got = reason.Of(err, "").Code
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}
