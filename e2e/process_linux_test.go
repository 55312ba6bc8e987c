package e2e

import "syscall"

// A test that times out runs no cleanup.
func init() { processAttributes = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
