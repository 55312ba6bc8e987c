package pinot

import (
	"testing"

	"decant/internal/sql"
)

func TestResolveName(t *testing.T) {
	for _, test := range []struct {
		database, name, header string
		want                   TableName // empty for a contradiction
	}{
		{"", "t", "", "t"}, {"", "t", "default", "t"}, {"default", "t", "", "t"},
		{"", "t", "db", "db.t"}, {"db", "t", "", "db.t"}, {"db", "t", "db", "db.t"}, {"", "db.t", "db", "db.t"},
		{"db", "t", "other", ""}, {"", "db.t", "default", ""}, {"default", "t", "db", ""},
	} {
		got, err := ResolveName(sql.TableName{Database: sql.Ident{Text: test.database}, Name: sql.Quote(test.name)}, test.header)
		if got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestTableNameParts(t *testing.T) {
	for name, want := range map[TableName][4]string{
		"t":             {"", "t", "", `"t"`},
		"db.t_REALTIME": {"db", "t", "REALTIME", `"db"."t"`},
		"OFFLINE_t":     {"", "OFFLINE_t", "", `"OFFLINE_t"`},
		`a"b-c_OFFLINE`: {"", `a"b-c`, "OFFLINE", `"a""b-c"`},
	} {
		table, half := name.SplitType()
		if got := [4]string{table.Database(), table.Bare(), string(half), table.SQL().String()}; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
