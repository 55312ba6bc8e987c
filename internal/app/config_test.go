package app

import (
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
		"--verify=5", "--verify=NaN", "--verify-concurrency=0", "--client-timeout=0s", "--trusted-origin=example.com", "--tls-cert=a.pem", "--tls-client-ca=a.pem",
		"--pinot-key=a.pem", "--pinot-ca=config_test.go", "--zk-credentials=user:secret", "--pinot-credentials=Bearer secret",
		"--zk-ca=a.pem", "--auto-views=20", "--auto-views=much", "--debounce=-1s", "--pinot-credentials=" + filepath.Join(t.TempDir(), "missing"),
	} {
		name, _, _ := strings.Cut(flag, "=")
		if _, err := parseFlags(flag); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
