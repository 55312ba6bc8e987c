package version

import (
	"strings"
	"testing"
)

func TestTheLinkersStampComesFirst(t *testing.T) {
	if got := Release(); got != "(devel)" {
		t.Errorf("a test has the release %q", got)
	}
	stamped = "1.2.0"
	defer func() { stamped = "" }()
	if got := Line(); !strings.HasPrefix(got, "decant 1.2.0 go1.") {
		t.Errorf("got %q", got)
	}
}
