package agent_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// cpuOf sums the CPU time of processes and of their children that have ended.
func cpuOf(pids ...int) (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			continue
		}
		afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		for _, field := range afterName[11:15] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

// megabytesOf sums the memory of a process tree, counting shared pages once.
func megabytesOf(pid int) float64 { return memoryOf(pid, "Pss") }

// memoryOf sums one line of the kernel's account, in megabytes.
func memoryOf(pid int, line string) (total float64) {
	for _, pid := range load.Tree(pid) {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if _, after, found := strings.Cut(string(rollup), "\n"+line+":"); found {
			kilobytes, _ := strconv.ParseFloat(strings.Fields(after)[0], 64)
			total += kilobytes / 1024
		}
	}
	return total
}

// sessionsOf lists the database's processes that serve the agent.
func sessionsOf(b *testing.B, url string) (pids []int) {
	var list string
	err := testenv.Open(b, url).QueryRow(`SELECT COALESCE(string_agg(pid::text, ' '), '') FROM pg_stat_activity
		WHERE application_name = 'ol-agent' AND datname = current_database()`).Scan(&list)
	must(b, err)
	for field := range strings.FieldsSeq(list) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
