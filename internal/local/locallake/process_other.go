//go:build !linux

package locallake

import "syscall"

func tiedToParent() *syscall.SysProcAttr { return nil }
