//go:build packages && linux

package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"decant/internal/local/localtool"
)

// TestPackages builds the last commit, in a clone, as a user would.
func TestPackages(t *testing.T) {
	c := realPinot(t)
	const release = "1.2.3"
	clone, root := t.TempDir(), t.TempDir()
	checkout, err := filepath.Abs("..")
	must(t, err)
	runProgram(t, "git", "clone", "--quiet", "file://"+checkout, clone)
	goreleaser := localtool.FromConda(t, "goreleaser", "goreleaser", "2.11.2")
	t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(goreleaser))
	t.Setenv("DECANT_ONLY_LINUX_AMD64", "1")
	runProgram(t, filepath.Join(clone, "packaging", "build"), release)

	check := exec.CommandContext(t.Context(), "sha256sum", "--check", "checksums.txt")
	check.Dir = filepath.Join(clone, "dist")
	checked, err := check.CombinedOutput()
	must(t, err)
	const name = "decant_" + release + "_linux_amd64"
	wantPhrases(t, string(checked), name+".tar.gz: OK", name+".deb: OK")
	wantPhrases(t, string(runProgram(t, "tar", "-tf", filepath.Join(check.Dir, name+".tar.gz"))), name+"/decant\n", "/docs/tutorial.md")

	runProgram(t, "dpkg-deb", "--extract", filepath.Join(check.Dir, name+".deb"), root)
	installed := binary{path: filepath.Join(root, "usr", "bin", "decant"), home: t.TempDir()}
	checkStatic(t, installed.path)
	checkUnit(t, root)
	version, _ := installed.run(t, 0, "", "--version")
	wantPhrases(t, version, "decant "+release+" ")
	checkQuickstart(t, c, installed, []string{
		"quickstart", "--controller", c.controller, "--exit", "--rows=3000", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0",
	})
}

func checkStatic(t *testing.T, program string) {
	file, err := elf.Open(program)
	must(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic linker")
	}
}

// checkUnit has systemd read the unit of a package that is unpacked in root.
func checkUnit(t *testing.T, root string) {
	unit := filepath.Join(root, "usr", "lib", "systemd", "system", "decant.service")
	text, err := os.ReadFile(unit)
	must(t, err)
	must(t, os.WriteFile(unit, []byte(strings.Replace(string(text), "ExecStart=", "ExecStart="+root, 1)), 0o644))
	complaints, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", unit).CombinedOutput()
	if err != nil || strings.Contains(string(complaints), "decant.service") {
		t.Errorf("systemd-analyze: %v: %s", err, complaints)
	}
}
