//go:build !linux

package main

import "syscall"

// outlivesInterrupt lets the module compile on systems where the benchmark does not run.
func outlivesInterrupt() *syscall.SysProcAttr { return nil }
