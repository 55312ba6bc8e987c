package allow

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOpenMakesOnlyAllowedFolders(t *testing.T) {
	base := t.TempDir()
	folders := Folders{filepath.Join(base, "allowed")}
	if err := os.Mkdir(folders[0], 0o755); err != nil {
		t.Fatal(err)
	}
	root, err := folders.Open(filepath.Join(base, "allowed", "a", "b"))
	if err != nil {
		t.Fatal(err)
	}
	_ = root.Close()
	if _, err := folders.Open(filepath.Join(base, "allowed-not")); !errors.Is(err, ErrDenied) {
		t.Errorf("a folder beside the allowed one gives %v", err)
	}
}
