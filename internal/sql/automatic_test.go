package sql

import (
	"strings"
	"testing"
)

func TestStatementsAboutAutomaticViews(t *testing.T) {
	for text, want := range map[string]string{
		"show automatic views;":                "SHOW AUTOMATIC VIEWS",
		"\ufeffShow Automatic\r\nDecisions":    "SHOW AUTOMATIC DECISIONS",
		"alter automatic view db.auto_t keep":  "ALTER AUTOMATIC VIEW db.auto_t KEEP",
		`ALTER AUTOMATIC VIEW "auto-t" FORBID`: `ALTER AUTOMATIC VIEW "auto-t" FORBID`,
		"ALTER AUTOMATIC VIEW auto_t ALLOW":    "ALTER AUTOMATIC VIEW auto_t ALLOW",
	} {
		script, err := Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got := script.Statement.String(); got != want || script.Kind.ChangesViews() != strings.HasPrefix(want, "ALTER") {
			t.Errorf("%s: got %s, of kind %+v", text, got, script.Kind)
		}
	}
	for text, want := range map[string]string{
		"SHOW AUTOMATIC":               "VIEWS or DECISIONS",
		"ALTER AUTOMATIC VIEW v PAUSE": "KEEP, FORBID or ALLOW",
		"DROP AUTOMATIC VIEW v":        "drops automatic views itself",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}
