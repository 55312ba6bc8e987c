package console

import (
	"encoding/json"
	"testing"
)

func TestFormats(t *testing.T) {
	for _, test := range []struct {
		name       string
		format     func([]string, [][]json.RawMessage) string
		columns    []string
		rows, want string
	}{
		{"table", formatTable, []string{"name", "n"}, `[["東京",5],["a\nb",1200],[null,null]]`,
			"name     n\n----  ----\n東京     5\na     1200\nb\nnull  null\n"},
		{"table of control characters", formatTable, []string{"\a"}, `[["\u001b[2J\u009b\u202e\r"]]`,
			`\u0007` + "\n---------------------------\n" + `\u001b[2J\u009b\u202e\u000d` + "\n"},
		{"JSON", formatJSON, []string{"a", "a", "a_2"}, `[[9223372036854775807,"` + "\u009b" + `",[1.0, null]]]`,
			"[\n  " + `{"a": 9223372036854775807, "a_3": "\u009b", "a_2": [1.0,null]}` + "\n]\n"},
		{"empty JSON", formatJSON, nil, `[]`, "[\n]\n"},
		{"CSV", formatCSV, []string{"a", "b"}, `[["x,\"y\"\nz",-1.5E7],[null,"-2.50"]]`, "a,b\n\"x,\"\"y\"\"\nz\",-1.5E7\n,-2.50\n"},
		{"CSV of formulas", formatCSV, []string{"=h"}, `[["=1+1"],["+1"],["-1+2"],["@a"],[" =b"],["\tc"],["a=b"],[null]]`,
			"'=h\n'=1+1\n'+1\n'-1+2\n'@a\n' =b\n'\tc\na=b\n\"\"\n"},
	} {
		var rows [][]json.RawMessage
		if err := json.Unmarshal([]byte(test.rows), &rows); err != nil {
			t.Fatal(err)
		}
		if got := test.format(test.columns, rows); got != test.want {
			t.Errorf("%s: got\n%s\nwant\n%s", test.name, got, test.want)
		}
	}
}
