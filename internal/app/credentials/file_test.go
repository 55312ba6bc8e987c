package credentials

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCredentialsFile(t *testing.T) {
	const basic = "Basic YWRtaW46c2VjcmV0"
	for content, want := range map[string]string{ // no want for a refusal
		"admin:secret": basic, "\ufeff admin:secret \r\n\r\n": basic, basic + "\n": basic,
		"\xff\xfea\x00d\x00m\x00i\x00n\x00:\x00s\x00e\x00c\x00r\x00e\x00t\x00\r\x00\n\x00": basic,
		"authorization: Bearer a:b\n": "Bearer a:b", "a:b c:d": "Basic YTpiIGM6ZA==",
		"": "", "secret": "", "admin\nsecret": "", "admin:secret\xe9": "", "\ufeffadmin:secret\xe9": "", `"admin:secret"`: "", "'Bearer secret'": "",
	} {
		file := filepath.Join(t.TempDir(), "credentials")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Authorization(file, "other:user")
		if got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}
