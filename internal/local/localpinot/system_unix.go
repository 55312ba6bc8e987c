//go:build unix

package localpinot

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// shieldFromInterrupt keeps the terminal's Ctrl-C from the command, so that
// Pinot is still there while its user shuts down.
func shieldFromInterrupt(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
}

func tryLock(file *os.File) (bool, error) {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}
