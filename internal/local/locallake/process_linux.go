package locallake

import "syscall"

// tiedToParent ends a server whose test was killed or ran out of time.
func tiedToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
