package testbed

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// CPUTime returns the processor time that the running process has used, without that of its children.
func (p *Process) CPUTime() time.Duration {
	p.t.Helper()
	const tick = 10 * time.Millisecond
	var user, system time.Duration
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err == nil {
		afterName := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		_, err = fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system)
	}
	if err != nil {
		p.t.Fatalf("read the processor time: %v", err)
	}
	return (user + system) * tick
}
