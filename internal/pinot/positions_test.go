package pinot

import "testing"

func TestOnlyAnExactSetIsTaken(t *testing.T) {
	for _, text := range []string{"", "AwAAAA==", "ATow", "not base64"} {
		if _, err := DecodeIDSet(text); err == nil {
			t.Errorf("%q was read as a set", text)
		}
	}
}

func TestComparisonColumn(t *testing.T) {
	for upserts, want := range map[string]string{
		`{}`:                                "",
		`{"comparisonColumn":"version"}`:    "version",
		`{"comparisonColumns":["version"]}`: "version",
		`{"comparisonColumns":["a","b"]}`:   "",
	} {
		settings, err := settingsOf(Realtime, []byte(`{"upsertConfig":`+upserts+`}`))
		if got := (&Table{Configs: []TableConfig{{}}, Settings: settings}).ComparisonColumn(); err != nil || got != want {
			t.Errorf("%s gives %q (%v), want %q", upserts, got, err, want)
		}
	}
}
