"""Looks around before the first turn and tells the model what it found.

That saves the calls that most episodes begin with. The idea is from Meta-Harness's result on Terminal-Bench.
"""

from cavesson import harness

harness.needs("exec")

PROBE = r"""
have() { for p; do command -v "$p" >/dev/null && printf ' %s' "$p"; done; echo; }
echo "Working folder: $PWD"
find . -mindepth 1 -maxdepth 2 -not -path './.git/*' | sort | head -n 50
printf 'Languages:'; have python3 node go rustc java gcc perl ruby awk
printf 'Package managers:'; have pip npm cargo mvn apt-get
awk '/^MemTotal/ { printf "Memory: %d GiB\n", $2 / 1048576 }' /proc/meminfo
"""


@harness.on_start
def brief(start: harness.Start) -> None:
    found = harness.exec(PROBE, timeout=15)
    if found.timed_out or found.exit_code != 0:
        start.note("the probe failed, so there is no briefing")
    else:
        start.append_system("Workspace briefing:\n" + found.output)
