package console

import (
	"slices"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	for _, test := range []struct {
		text     string
		want     []statement
		finished bool
	}{
		{"", nil, true},
		{" ;; -- a;\n/* b; */", nil, true},
		{"SELECT 1", []statement{{"SELECT 1", 1}}, false},
		{"\ufeffA;\r\n\r\nB; -- c\r\n\x1a", []statement{{"A", 1}, {"B", 3}}, true},
		{"-- it's\rA;\rB;", []statement{{"A", 2}, {"B", 3}}, true},
		{`A ';' 'it''s;' ";""" '\';B`, []statement{{`A ';' 'it''s;' ";""" '\'`, 1}, {"B", 1}}, false},
		{"A -- ;'\n /*+ h; */ // ;\n b /* c */;", []statement{{"A -- ;'\n /*+ h; */ // ;\n b", 1}}, true},
		{"A '--'; B '/*';", []statement{{"A '--'", 1}, {"B '/*'", 1}}, true},
		{"A;\nset x=1;\n/**/SET y=';'; B;\nC;", []statement{{"A", 1}, {"set x=1;\n/**/SET y=';'; B", 2}, {"C", 4}}, true},
		{"A; B; SET x=1;", []statement{{"A", 1}, {"B; SET x=1", 1}}, false},
		{"A\u00a0'\u00a0'\u3000;", []statement{{"A '\u00a0'", 1}}, true},
		{"SET x=1;", []statement{{"SET x=1", 1}}, false},
		{"SETTLE; set_1; ALTER v SET p;", []statement{{"SETTLE", 1}, {"set_1", 1}, {"ALTER v SET p", 1}}, true},
	} {
		got, err := split(test.text)
		if err != nil || !slices.Equal(got.statements, test.want) || got.finished != test.finished {
			t.Errorf("%q: got %+v (%v), want %+v, finished %v", test.text, got, err, test.want, test.finished)
		}
	}
}

func TestSplitRefusesWhatIsNeverClosed(t *testing.T) {
	for _, text := range []string{"A;\nB 'x;", "A;\nB \"x;", "A;\n/*/ B;"} {
		if _, err := split(text); err == nil || !strings.HasPrefix(err.Error(), "line 2:") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestDecodeText(t *testing.T) {
	for data, want := range map[string]string{
		"é\ufffd":                  "é\ufffd",
		"\xff\xfeA\x00\xe9\x00":    "Aé",
		"\xfe\xff\xd8\x3d\xde\x00": "😀",
	} {
		if got, err := decodeText([]byte(data)); err != nil || got != want {
			t.Errorf("%q: got %q (%v), want %q", data, got, err, want)
		}
	}
	for _, data := range []string{"caf\xe9", "A\x00B\x00", "\xff\xfeA"} {
		if got, err := decodeText([]byte(data)); err == nil {
			t.Errorf("%q was read as %q", data, got)
		}
	}
}
