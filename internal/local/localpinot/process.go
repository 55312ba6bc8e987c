package localpinot

// PID is the JVM's process id, for measuring what it uses.
func (c *Cluster) PID() int { return c.jvm.cmd.Process.Pid }
