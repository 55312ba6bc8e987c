package pinot

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

func FuzzCellsAreCutAsPackageJSONCutsThem(f *testing.F) {
	for _, text := range []string{
		`[]`, `null`, ` [ [ ] , [ 1 ,	2 ] ] `, `[[1,"a"],[2,"b"],[3],[4,5,6],[-1.5E3,null]]`,
		`[["],\"[\\",[1, [2,"]"]],{"a": [1,{}], "}":2},true]]`, `[1]`, `{}`, `"rows"`, `[[1],{}]`, `[[1]`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got Cells
		var want [][]json.RawMessage
		err := json.Unmarshal([]byte(text), &got)
		wantErr := json.Unmarshal([]byte(text), &want)
		hasNullRow := slices.ContainsFunc(want, func(row []json.RawMessage) bool { return row == nil })
		if (err != nil) != (wantErr != nil || hasNullRow) || err == nil && fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("%s gives %q (%v), want %q (%v)", text, got, err, want, wantErr)
		}
	})
}
