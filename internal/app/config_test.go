package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"decant/web"
)

func parseFlags(flags ...string) (*settings, error) {
	var config Config
	if _, err := kong.Must(&config).Parse(append([]string{"--controller=pinot:9000"}, flags...)); err != nil {
		return nil, err
	}
	return config.parse()
}

func TestFlags(t *testing.T) {
	s, err := parseFlags("--broker=https://a/prefix,b:8099", "--broker=c", "--refresh-cron=0 30 2 * * ?")
	if err != nil {
		t.Fatal(err)
	}
	got := s.pinot.Controller.String()
	for _, broker := range s.pinot.Brokers {
		got += " " + broker.String()
	}
	if got != "http://pinot:9000 https://a/prefix http://b:8099 http://c" {
		t.Errorf("the servers are %s", got)
	}
	if next := s.cron.Next(time.Unix(0, 0).UTC()); next.Unix() != 9000 {
		t.Errorf("the first refresh is at %v", next)
	}
	for text, want := range map[string]web.Address{
		"": {}, "decant": {Host: "decant"}, "http://decant:80/": {Host: "decant", Port: 80}, ":80": {Port: 80}, "[::1]:80": {Host: "::1", Port: 80},
	} {
		if s, err := parseFlags("--advertise=" + text); err != nil || s.advertise != want {
			t.Errorf("--advertise=%s: got %+v, %v", text, s, err)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, flag := range []string{
		"--broker=ftp://a", "--broker=http://", "--broker=http://user:secret@a", "--advertise=a:http", "--advertise=a:70000", "--advertise=a/b",
		"--refresh-cron=hourly", "--poll-interval=0s", "--poll-interval=1m", "--poll-interval=2", "--refresh-concurrency=0",
		"--debounce=-1s", "--pinot-credentials=" + filepath.Join(t.TempDir(), "missing"),
	} {
		name, _, _ := strings.Cut(flag, "=")
		if _, err := parseFlags(flag); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestCredentialsFile(t *testing.T) {
	const basic = "Basic YWRtaW46c2VjcmV0"
	for content, want := range map[string]string{ // no want for a refusal
		"admin:secret": basic, "\ufeff admin:secret \r\n\r\n": basic, basic + "\n": basic,
		"\xff\xfea\x00d\x00m\x00i\x00n\x00:\x00s\x00e\x00c\x00r\x00e\x00t\x00\r\x00\n\x00": basic,
		"authorization: Bearer a:b\n": "Bearer a:b", "a:b c:d": "Basic YTpiIGM6ZA==",
		"": "", "secret": "", "admin\nsecret": "", "admin:secret\xe9": "", `"admin:secret"`: "", "'Bearer secret'": "",
	} {
		file := filepath.Join(t.TempDir(), "credentials")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Config{PinotCredentials: file, Credentials: "other:user"}.authorization()
		if got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}
