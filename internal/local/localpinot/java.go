package localpinot

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const oldestJava = 17

var (
	javaRemedy = fmt.Sprintf("install a JDK, version %d or later (Debian: apt install default-jdk-headless; "+
		"macOS: brew install openjdk), and put it on PATH or in JAVA_HOME", oldestJava)
	// Java 8 calls itself 1.8.
	javaVersion = regexp.MustCompile(`version "(?:1\.)?(\d+)`)
)

// findJava returns a java that can run the launcher from source.
func findJava(ctx context.Context) (string, error) {
	name := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		name = filepath.Join(home, "bin", name)
	}
	java, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("cannot find %s to run Pinot: %s", name, javaRemedy)
	}
	banner, err := exec.CommandContext(ctx, java, "-version").CombinedOutput()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	match := javaVersion.FindSubmatch(banner)
	if err != nil || match == nil {
		return "", fmt.Errorf("%s -version printed %q: %s", java, strings.TrimSpace(string(banner)), javaRemedy)
	}
	if version, _ := strconv.Atoi(string(match[1])); version < oldestJava {
		return "", fmt.Errorf("%s is Java %d, which is too old: %s", java, version, javaRemedy)
	}
	modules, err := exec.CommandContext(ctx, java, "--list-modules").Output()
	if err != nil {
		return "", fmt.Errorf("%s --list-modules: %w", java, err)
	}
	if !strings.Contains(string(modules), "jdk.compiler") {
		return "", fmt.Errorf("%s is a runtime with no compiler: %s", java, javaRemedy)
	}
	return filepath.Abs(java)
}
