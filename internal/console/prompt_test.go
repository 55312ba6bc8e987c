package console

import (
	"io"
	"strings"
	"testing"
)

func TestHistoryKeepsWholeStatementsBetweenRuns(t *testing.T) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	first := loadHistory()
	for _, text := range []string{"SELECT 'a  b' -- why\n  FROM t;\n", "SELECT 'two\nlines';\n", "SELECT /*+ h */ 2;\n", "SELECT /*+ h */ 2;\n"} {
		first.remember(oneLine(text))
	}
	second := loadHistory()
	if second.Len() != 2 || second.At(0) != "SELECT /*+ h */ 2;" || second.At(1) != "SELECT 'a  b' FROM t;" {
		t.Errorf("got %q", second.entries)
	}
}

func TestKeyboardTranslatesTabAndCtrlC(t *testing.T) {
	keys := &keyboard{in: strings.NewReader("a\tb\x03")}
	if got, err := io.ReadAll(keys); err != nil || string(got) != "a b\x05^C\r" || !keys.interrupted {
		t.Errorf("got %q (%v), interrupted %v", got, err, keys.interrupted)
	}
}
