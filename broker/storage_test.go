package broker

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestABodyIsCutShortOfAStorageName(t *testing.T) {
	for name, refused := range map[string]bool{
		"decant_mv_daily_0123456789ab":                                      true,
		`DECANT\u005fMV_daily_0123456789a\u0062`:                            true,
		strings.Join(strings.Split("decant_mv_v_0123456789ab", ""), "\x00"): true,
		"decant_mv_daily": false,
	} {
		body := strings.Repeat(" ", longestName+10) + name + " LIMIT 1"
		var passed bytes.Buffer
		_, err := io.Copy(&passed, &searchedBody{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(body)))})
		if errors.Is(err, errStorage) != refused || strings.Contains(passed.String(), name) == refused {
			t.Errorf("%q: %v, after %q", name, err, strings.TrimSpace(passed.String()))
		}
	}
}
