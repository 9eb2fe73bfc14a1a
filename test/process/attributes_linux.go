package process

import "syscall"

// A group of its own keeps Ctrl-C from the child, so that its parent stops things in order.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
