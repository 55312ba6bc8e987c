package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheLocalPinotListensOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	process := fmt.Sprintf("/proc/%d/", tokyoPinot(t).local.PID())
	files, err := filepath.Glob(process + "fd/*")
	must(t, err)
	var open []string
	for _, file := range files {
		target, _ := os.Readlink(file) // it may have been closed
		open = append(open, target)
	}

	const listening, loopback = "0A", "0100007F:" // as the kernel writes them
	ports := 0
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		text, _ := os.ReadFile(process + table) // there may be no IPv6
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			address, state, inode := fields[1], fields[3], fields[9]
			if state != listening || !slices.Contains(open, "socket:["+inode+"]") {
				continue
			}
			ports++
			if !strings.Contains(address, loopback) {
				t.Errorf("Pinot listens on %s", address)
			}
		}
	}
	if ports < 8 {
		t.Errorf("found %d of Pinot's 8 ports", ports)
	}
}
