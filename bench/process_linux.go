package main

import "syscall"

// outlivesInterrupt keeps Ctrl-C from a child, so that Decant can still drop its views. The child ends with this process.
func outlivesInterrupt() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
