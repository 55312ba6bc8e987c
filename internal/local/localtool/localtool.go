// Package localtool installs, once for each user, the programs that tests run.
package localtool

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"decant/catalog"
)

// Run gives what a program prints, and fails the test if the program does.
func Run(t testing.TB, name string, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%.200s: %v", command, err)
	}
	return output
}

// cached gives a folder of the user's cache, which gets its name only when fill has made it whole.
func cached(t testing.TB, name string, fill func(folder string)) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	folder := filepath.Join(cache, "decant", name)
	if _, err := os.Stat(folder); !errors.Is(err, os.ErrNotExist) {
		return folder
	}
	partial := folder + "-" + string(catalog.NewID())
	defer func() { _ = os.RemoveAll(partial) }()
	fill(partial)
	_ = os.Rename(partial, folder) // Another run may have been quicker.
	return folder
}

// Python gives an interpreter that has the packages which the text of a requirements file pins.
func Python(t testing.TB, name string, pins []byte) string {
	t.Helper()
	digest := sha256.Sum256(slices.Concat(pins, Run(t, "python3", "--version")))
	venv := cached(t, fmt.Sprintf("%s-%x", name, digest[:6]), func(folder string) {
		Run(t, "python3", "-m", "venv", folder)
		requirements := filepath.Join(folder, "requirements.txt")
		if err := os.WriteFile(requirements, pins, 0o644); err != nil {
			t.Fatal(err)
		}
		Run(t, filepath.Join(folder, "bin", "python"), "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check", "-r", requirements)
	})
	return filepath.Join(venv, "bin", "python")
}

// FromConda gives a program that is on the PATH, or else installs one version of its package from conda-forge.
func FromConda(t testing.TB, program, pkg, version string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err == nil {
		return path
	}
	return filepath.Join(CondaPrefix(t, pkg, version), "bin", program)
}

// CondaPrefix gives a folder into which one version of a package from conda-forge is installed.
func CondaPrefix(t testing.TB, pkg, version string) string {
	t.Helper()
	return cached(t, pkg+"-"+version, func(folder string) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			t.Fatalf("the test needs %s, and there is no micromamba to install it", pkg)
		}
		Run(t, "micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", pkg+"="+version)
	})
}

// Jars gives a folder of the jars that the text of a pom.xml depends on.
func Jars(t testing.TB, name string, pom []byte) string {
	t.Helper()
	project := installed(t, name, "pom.xml", pom, func(folder string) {
		Run(t, "mvn", "-B", "-q", "-f", folder, "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	})
	return filepath.Join(project, "lib")
}

// NodeModules gives a folder of the modules that the text of a package.json depends on.
func NodeModules(t testing.TB, name string, manifest []byte) string {
	t.Helper()
	project := installed(t, name, "package.json", manifest, func(folder string) {
		Run(t, "npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
	})
	return filepath.Join(project, "node_modules")
}

// installed gives a cached folder that holds one file, and in which install has run.
func installed(t testing.TB, name, file string, text []byte, install func(folder string)) string {
	t.Helper()
	digest := sha256.Sum256(text)
	return cached(t, fmt.Sprintf("%s-%x", name, digest[:6]), func(folder string) {
		if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, file), text, 0o644)); err != nil {
			t.Fatal(err)
		}
		install(folder)
	})
}
