package limit

import (
	"strings"
	"time"
)

const (
	// maxListings bounds how often programs lists the processes, and exitPause is its wait for one that is closing its files.
	maxListings = 200
	exitPause   = 500 * time.Microsecond
	// unknownProgram stands for processes that come and go too quickly to be named.
	unknownProgram = "?"
)

// programs returns the names of the fence's living processes, other than its first. It leaves out a process only if that, and all that
// it has started, can do nothing more.
//
// A process may fork and exit after it was listed. So the listing is repeated until it shows no process that has ended since.
func (t *tree) programs() []string {
	zombies := map[string]bool{}
	var programs []string
	for range maxListings {
		programs = nil
		settled := true
		for _, name := range processIDs(t.proc) {
			if name == "1" || zombies[name] {
				continue
			}
			dir, status := livingThread(t.proc + "/" + name)
			switch {
			case strings.Contains(status, "\nRssAnon:"):
				programs = append(programs, strings.TrimSuffix(read(dir, "comm"), "\n"))
				continue
			case strings.Contains(status, "\nState:\tZ") && sum(status, "Threads:") == 1:
				zombies[name] = true
			case status != "":
				time.Sleep(exitPause)
			}
			settled = false
		}
		if settled || len(programs) > 1 { // Callers ask only whether anything runs beside an agent, and a busy fence never settles.
			return programs
		}
	}
	return append(programs, unknownProgram)
}
