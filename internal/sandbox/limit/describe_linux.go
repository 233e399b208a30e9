package limit

import "fmt"

// Describe says how each limit would be held on this machine, a line for each.
func Describe() []string { return describe(ownParents()) }

func describe(parents []parent) []string {
	made := makeGroups(parents, Limits{}.WithDefaults())
	defer made.remove()
	how := func(controller, otherwise string) string {
		if g := made.with(controller); g != nil {
			return fmt.Sprintf("enforced by a cgroup (v%d)", g.version)
		}
		return otherwise
	}
	const remedy = "; to enforce it, start cavesson under `systemd-run --user --scope -p Delegate=yes`"
	processes := "watched" + remedy
	if countsPerNamespace() {
		processes = "enforced by RLIMIT_NPROC"
	}
	return []string{
		"memory: " + how(memory, "watched"+remedy),
		"processes: " + how(pids, processes),
		"cpu: " + how(cpu, "watched, at a lower priority"+remedy),
		"disk: watched",
		"output: enforced",
	}
}
