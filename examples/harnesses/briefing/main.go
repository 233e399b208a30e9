// Briefing looks around before the first turn and tells the model what it found, which saves the calls that most
// episodes begin with. The idea is from Meta-Harness's result on Terminal-Bench.
package main

import (
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

const probe = `
have() { for p; do command -v "$p" >/dev/null && printf ' %s' "$p"; done; echo; }
echo "Working folder: $PWD"
find . -mindepth 1 -maxdepth 2 -not -path './.git/*' | sort | head -n 50
printf 'Languages:'; have python3 node go rustc java gcc perl ruby awk
printf 'Package managers:'; have pip npm cargo mvn apt-get
awk '/^MemTotal/ { printf "Memory: %d GiB\n", $2 / 1048576 }' /proc/meminfo
`

func init() {
	harness.Needs(harness.EffectExec)

	harness.OnStart(func(s *harness.Start) {
		res, err := harness.Run(harness.Command{Line: probe, Timeout: 15 * time.Second})
		if err != nil || res.TimedOut || res.ExitCode != 0 {
			s.Note("the probe failed, so there is no briefing")
			return
		}
		s.AppendSystem("Workspace briefing:\n" + res.Output)
	})
}

func main() {}
