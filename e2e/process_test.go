//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"decant/internal/app"
)

var processAttributes *syscall.SysProcAttr

var alarming = regexp.MustCompile(`.*(panic|quarantined).*`)

var sharedBinary = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "decant-binary-")
	if err != nil {
		return "", err
	}
	atExit.Lock()
	atExit.stops = append(atExit.stops, func() { _ = os.RemoveAll(dir) })
	atExit.Unlock()
	path := filepath.Join(dir, "decant")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "decant/cmd/decant").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

// process is decant serve in a process of its own, which can be killed or paused.
// It keeps its ports and its catalog from one start to the next.
type process struct {
	*decant
	arguments []string
	log       *os.File
	command   *exec.Cmd
}

func (c *cluster) startProcess(t testing.TB, flags ...string) *process {
	t.Helper()
	queries, admin, dir := unusedAddress(t), unusedAddress(t), t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	p := &process{decant: &decant{App: &app.App{QueryURL: "http://" + queries, AdminURL: "http://" + admin}, cluster: c}, log: log}
	p.arguments = append([]string{
		"serve", "--listen=" + queries, "--admin-listen=" + admin, "--data-dir=" + dir, "--poll-interval=500ms", "--debounce=200ms",
		"--freshness-wait=3s",
	}, flags...)
	t.Cleanup(func() {
		p.kill()
		_ = log.Close()
		text, _ := os.ReadFile(log.Name()) // it only explains a failure
		for _, line := range alarming.FindAll(text, 5) {
			t.Errorf("Decant logged: %s", line)
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", p.QueryURL, text[max(0, len(text)-20_000):])
		}
	})
	p.launch(t)
	return p
}

// launch returns when the process takes connections.
func (p *process) launch(t testing.TB) {
	t.Helper()
	path, err := sharedBinary()
	must(t, err)
	p.command = exec.Command(path, p.arguments...)
	p.command.Env, p.command.Stderr, p.command.SysProcAttr = []string{}, p.log, processAttributes
	must(t, p.command.Start())
	eventually(t, func() error { return unless(accepts(p.QueryURL) && accepts(p.AdminURL), "Decant does not listen") })
}

func accepts(url string) bool {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func (p *process) signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) } // it may have ended

func (p *process) kill() {
	if p.command != nil && p.command.Process != nil {
		p.signal(syscall.SIGKILL)
		_ = p.command.Wait() // which reports the signal
	}
}

func (p *process) pause() (resume func()) {
	p.signal(syscall.SIGSTOP)
	return func() { p.signal(syscall.SIGCONT) }
}
