//go:build unix

package localpinot

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// fakeTools makes the given shell scripts the only programs that can be found,
// and gives the test its own cache and temporary folder.
func fakeTools(t *testing.T, scripts map[string]string) {
	t.Helper()
	bin := t.TempDir()
	for name, body := range scripts {
		script := "#!/bin/sh\nPATH=/usr/bin:/bin\n" + body + "\n"
		if err := os.WriteFile(filepath.Join(bin, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	t.Setenv("JAVA_HOME", "")
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "TMPDIR"} {
		t.Setenv(name, t.TempDir())
	}
}

// fakeJava answers the two questions that findJava asks, and otherwise runs main.
func fakeJava(version, module, main string) string {
	return `case $1 in -version) echo 'openjdk version "` + version + `"' >&2;; ` +
		`--list-modules) echo ` + module + `;; *) ` + main + `;; esac`
}

func fakeJDK(main string) string { return fakeJava("17.0.1", "jdk.compiler", main) }

// folderOf returns a new folder with the given empty files.
func folderOf(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, file := range files {
		path := filepath.Join(dir, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func wantMessage(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func wantNoTemporaryFiles(t *testing.T) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(os.TempDir(), "decant-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestStartSaysWhatToDo(t *testing.T) {
	busy, err := net.Listen("tcp", address(0))
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	port := busy.Addr().(*net.TCPAddr).Port
	home := Options{Home: folderOf(t, "pinot-all.jar")}
	jdk := fakeJDK("exit 1")
	filtered := func(table, filter string) Options {
		return Options{Users: []User{{Name: "u", Password: "p", Tables: []string{"t"}, RowFilters: map[string]string{table: filter}}}}
	}

	for name, test := range map[string]struct {
		java, mvn string
		options   Options
		want      []string
	}{
		"no Java":        {want: []string{"cannot find java", "install a JDK"}},
		"broken Java":    {java: "echo no runtime here; exit 1", want: []string{"no runtime here", "install a JDK"}},
		"old Java":       {java: fakeJava("1.8.0_402", "", ":"), want: []string{"is Java 8", "17 or later"}},
		"only a runtime": {java: fakeJava("21", "java.base", ":"), want: []string{"no compiler", "install a JDK"}},
		"no Maven":       {java: jdk, want: []string{"install Maven", "--pinot-home"}},
		"not a version":  {java: jdk, options: Options{Version: "../latest"}, want: []string{"write it like 0.11.0"}},
		"old version":    {java: jdk, options: Options{Version: "0.10.0"}, want: []string{"0.11.0 or later"}},
		"unknown version": {
			java: jdk, mvn: "echo '[ERROR] Could not find pinot-server'; exit 1", options: Options{Version: "9.9.9"},
			want: []string{"Pinot 9.9.9", "that this release exists", "Could not find pinot-server"},
		},
		"missing home": {java: jdk, options: Options{Home: "nowhere"}, want: []string{"nowhere is not a Pinot home"}},
		"partial home": {
			java: jdk, options: Options{Home: folderOf(t, "pinot-controller-1.jar", "pinot-broker-1.jar")},
			want: []string{"no pinot-server jar"},
		},
		"busy port":            {options: Options{BrokerPort: port}, want: []string{strconv.Itoa(port), "choose another port"}},
		"no password":          {options: Options{Users: []User{{Name: "u"}}}, want: []string{"needs a name and a password"}},
		"filter, other table":  {options: filtered("other", "k = 1"), want: []string{"list that table"}},
		"filter with a comma":  {options: filtered("t", "k IN (1, 2)"), want: []string{"write it with OR"}},
		"JVM dies":             {java: fakeJDK("echo Caused by: no disk; exit 3"), options: home, want: []string{"exit status 3", "no disk"}},
		"Pinot needs new Java": {java: fakeJDK("echo class file has wrong version 69.0"), options: home, want: []string{"needs a newer Java"}},
	} {
		t.Run(name, func(t *testing.T) {
			tools := map[string]string{}
			if test.java != "" {
				tools["java"] = test.java
			}
			if test.mvn != "" {
				tools["mvn"] = test.mvn
			}
			fakeTools(t, tools)
			_, err := Start(t.Context(), test.options)
			wantMessage(t, err, test.want...)
			wantNoTemporaryFiles(t)
		})
	}
}

// cancelOnWrite ends a context at the first report of progress.
type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	fakeTools(t, map[string]string{"java": fakeJDK(`cat; touch "$HOME/ended"`)})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Start(ctx, Options{Home: folderOf(t, "pinot-all.jar"), Progress: cancelOnWrite(cancel)})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v, want context.Canceled", err)
	}
	if !exists(filepath.Join(os.Getenv("HOME"), "ended")) {
		t.Error("Start returned before the JVM had ended")
	}
	wantNoTemporaryFiles(t)
}

func TestDirKeepsItsDataAndPorts(t *testing.T) {
	fakeTools(t, map[string]string{"java": fakeJDK("touch launcher/started; cat")})
	options := Options{Home: folderOf(t, "pinot-all.jar"), Dir: folderOf(t, "data")}
	var addresses [2]string
	for i := range addresses {
		cluster, err := StartZooKeeper(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		cluster.Stop()
		addresses[i] = cluster.ZooKeeper
	}
	if addresses[0] != addresses[1] {
		t.Errorf("ZooKeeper moved: %v", addresses)
	}
	if !exists(filepath.Join(options.Dir, "data")) {
		t.Error("the data is gone")
	}
}
