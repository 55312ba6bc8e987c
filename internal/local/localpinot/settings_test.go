package localpinot

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestSettingsOverrideEveryRole(t *testing.T) {
	const key = "pinot.multistage.engine.enabled"
	for role, s := range pinotSettings("dir", ports{}, Options{Settings: map[string]string{key: "false"}}) {
		if s[key] != "false" {
			t.Errorf("%s has %s=%s, want false", role, key, s[key])
		}
	}
}

func TestSettingsAreEscaped(t *testing.T) {
	got := string(settings{"a b=c": "C:\\dir\nk = 'v'"}.encode())
	if want := `a\ b\=c=C:\\dir\nk = 'v'` + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUsersBecomePrincipals(t *testing.T) {
	auth := authSettings([]User{{
		Name: "east", Password: "secret", Tables: []string{"a", "b"}, RowFilters: map[string]string{"a": "k = 1"},
	}})
	for key, want := range map[string]string{
		"pinot.broker.access.control.principals.east.password": "secret",
		"pinot.broker.access.control.principals.east.tables":   "a,b",
		"pinot.broker.access.control.principals.east.a.rls":    "k = 1",
		"pinot.broker.enable.row.column.level.auth":            "true",
	} {
		if got := auth.broker[key]; got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}

	token := strings.TrimPrefix(auth.server["pinot.server.segment.fetcher.auth.token"], "Basic ")
	credentials, _ := base64.StdEncoding.DecodeString(token)
	name, password, _ := strings.Cut(string(credentials), ":")
	if password == "" || auth.controller["controller.admin.access.control.principals."+name+".password"] != password {
		t.Errorf("the controller does not know the server's user %q", name)
	}
}
