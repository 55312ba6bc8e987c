package credentials

import (
	"strings"
	"testing"
)

func TestOAuth(t *testing.T) {
	for text, want := range map[string]string{
		"id:s3cr3t\r\n": "id:s3cr3t", "\ufeffbearer  s3cr3t": "Bearer s3cr3t", "Authorization: Bearer s3cr3t": "Bearer s3cr3t",
		"s3cr3t": "", "id: s3cr3t": "", `"id:s3cr3t"`: "", "Digest s3cr3t": "",
	} {
		got, err := OAuth("", text)
		if got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestReadKeys(t *testing.T) {
	for text, want := range map[string]Keys{
		"id:s3cr3t/+=\n": {"id", "s3cr3t/+=", ""}, "id:s3cr3t:": {"id", "s3cr3t", ""}, "id:s3cr3t:token": {"id", "s3cr3t", "token"},
		"": {}, "::": {}, "id: s3cr3t": {}, `"id:s3cr3t"`: {}, "[default]\naws_secret_access_key = s3cr3t": {},
	} {
		got, err := ReadKeys("", text)
		if got != want || (err != nil) != (want == Keys{}) || err != nil && strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}
