package app

import (
	"os"
	"runtime/debug"

	"decant/internal/exec"
)

// LimitMemory has Go collect garbage before the process takes half as much again as its
// parts and plans may hold. Left alone, Go lets it take twice as much. The limit is the
// whole process's, so only a command sets it, and GOMEMLIMIT overrides it.
func (c Config) LimitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const forBuilds = 512 << 20 // which need room even when no parts are held
	held := max(int64(c.Memory), forBuilds) + int64(exec.DefaultBudget)
	debug.SetMemoryLimit(held + held/2)
}
