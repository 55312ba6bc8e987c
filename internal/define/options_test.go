package define

import (
	"fmt"
	"testing"

	"decant/internal/sql"
)

func TestNewViewTakesTheConnectionsNullHandling(t *testing.T) {
	const options = "SET timeoutMs=9000;\nSET enableNullHandling=true;\n"
	for text, want := range map[string]string{
		options + "CREATE MATERIALIZED VIEW v AS SELECT a FROM t":                                              "[{nullHandlingEnabled true}]",
		options + "CREATE MATERIALIZED VIEW v PROPERTIES ('NullHandlingEnabled' = 'false') AS SELECT a FROM t": "[{NullHandlingEnabled false}]",
		options + "CREATE VIEW v AS SELECT a FROM t":                                                           "[]",
		"SET timeoutMs=9000; CREATE MATERIALIZED VIEW v AS SELECT a FROM t":                                    "[]",
	} {
		script, err := sql.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		AdoptOptions(script)
		if got := fmt.Sprint(script.Statement.(*sql.CreateView).Properties); got != want {
			t.Errorf("%s: got the properties %s, want %s", text, got, want)
		}
	}
}
