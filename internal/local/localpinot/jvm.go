package localpinot

import (
	"embed"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed Launch.java log4j2.properties
var launcherFiles embed.FS

const (
	logFile = "pinot.log"
	// launcherDir holds what is written anew for each start.
	launcherDir = "launcher"
	stopTimeout = 10 * time.Second
)

// openedPackages are the JDK's internals that Pinot's off-heap buffers and Launch.java reach into.
var openedPackages = []string{
	"java.net", "java.nio", "sun.nio.ch", "java.lang", "java.util", "java.lang.reflect", "jdk.internal.misc", "jdk.internal.ref",
}

// launch is what it takes to start the JVM.
type launch struct {
	java      string
	classPath []string
	withPinot bool
	dir       string
	temporary bool
	configs   map[string]settings // by role
}

// jvm is a running Launch.java.
type jvm struct {
	cmd *exec.Cmd
	// lifeline is its standard input. It halts when that closes, which the
	// system sees to even if this process is killed.
	lifeline io.Closer
	exited   chan struct{}
}

func (l launch) start(o Options) (*jvm, error) {
	if err := l.writeFiles(); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(l.dir, logFile))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	j := &jvm{cmd: exec.Command(l.java, l.arguments(o)...), exited: make(chan struct{})}
	j.cmd.Dir, j.cmd.Stdout, j.cmd.Stderr = l.dir, log, log
	shieldFromInterrupt(j.cmd)
	j.lifeline, err = j.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := j.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = j.cmd.Wait() // ProcessState has the outcome
		close(j.exited)
	}()
	return j, nil
}

func (l launch) writeFiles() error {
	dir := filepath.Join(l.dir, launcherDir)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.CopyFS(dir, launcherFiles); err != nil {
		return err
	}
	for role, s := range l.configs {
		if err := os.WriteFile(filepath.Join(dir, role+".properties"), s.encode(), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (l launch) arguments(o Options) []string {
	flags := []string{
		"-Xmx" + o.Heap,
		"-XX:-UsePerfData", // a halted JVM could leave that file behind
		"-Duser.timezone=" + o.Zone,
		"-Djava.io.tmpdir=" + filepath.Join(l.dir, "tmp"),
		"-Dlog4j2.configurationFile=" + launcherDir + "/log4j2.properties",
		"-Dio.netty.tryReflectionSetAccessible=true",
		"-Dio.grpc.netty.shaded.io.netty.tryReflectionSetAccessible=true",
	}
	for _, name := range openedPackages {
		flags = append(flags, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	return slices.Concat(flags, o.JavaFlags, []string{
		"-cp", strings.Join(l.classPath, string(os.PathListSeparator)),
		filepath.Join(launcherDir, "Launch.java"), l.dir, strconv.FormatBool(l.temporary), o.Zone,
	})
}

// started reports whether every role's start method has returned.
func (j *jvm) started() bool {
	return exists(filepath.Join(j.cmd.Dir, launcherDir, "started"))
}

func (j *jvm) stop() {
	j.lifeline.Close()
	select {
	case <-j.exited:
	case <-time.After(stopTimeout):
		_ = j.cmd.Process.Kill() // fails only if it has just exited
		<-j.exited
	}
}

// explainLog returns the end of a log, without stack frames, to append to an error.
func explainLog(path string) string {
	const linesShown = 8
	data, _ := os.ReadFile(path) // with no log, there is nothing to add
	var lines []string
	for line := range strings.Lines(string(data)) {
		if text := strings.TrimSpace(line); text != "" && !strings.HasPrefix(line, "\t") {
			lines = append(lines, text)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	advice := ""
	switch log := string(data); {
	case strings.Contains(log, "UnsupportedClassVersionError"), strings.Contains(log, "class file has wrong version"):
		advice = "this Pinot needs a newer Java, so install one and set JAVA_HOME; "
	case strings.Contains(log, "Address already in use"):
		advice = "another program has just taken one of its ports, so try again; "
	}
	return ": " + advice + "its log ends:\n  " + strings.Join(lines[max(0, len(lines)-linesShown):], "\n  ")
}
