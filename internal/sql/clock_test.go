package sql

import "testing"

func TestWithBounds(t *testing.T) {
	for condition, want := range map[string]string{
		"ts >= now() - INTERVAL '1' DAY":              "ts >= 0",
		"ago('P1D') < ts":                             "0 < ts",
		"ts BETWEEN ago('P1D') AND CURRENT_TIMESTAMP": "ts BETWEEN 0 AND 0",
		"id IN (SELECT id FROM u WHERE ts > now())":   "id IN (SELECT id FROM u WHERE ts > 0)",
		"ts = now()":            "ts = now()",
		"ts > now() - lifetime": "ts > now() - lifetime",
		"ts > now() - rand()":   "ts > now() - rand()",
		"now() - ts < now() - 5 AND now() > ago('PT1H')": "now() - ts < now() - 5 AND now() > ago('PT1H')",
	} {
		const start = "SELECT id FROM t WHERE "
		definition, err := ParseDefinition(start + condition)
		if err != nil {
			t.Fatal(err)
		}
		if got := WithBounds(definition.Query, func(ClockTest) Expr { return Int(0) }).String(); got != start+want {
			t.Errorf("%s gives %s, want %s", condition, got, want)
		}
		if got := definition.Query.String(); got != start+condition {
			t.Errorf("%s was changed to %s", condition, got)
		}
	}
}
