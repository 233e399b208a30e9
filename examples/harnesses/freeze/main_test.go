package main

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/guest-sdk/harnesstest"
)

const check = `cd /app && python3 test.py out/report.csv "my notes.txt" > check.log 2>&1 ` + checkMark

func checked(t *testing.T, exitCode int) *harnesstest.Harness {
	h := harnesstest.New(t)
	h.Start("Write a report.")
	h.AfterTool(harnesstest.Bash(check), harnesstest.Result{ExitCode: exitCode})
	return h
}

func TestTellsTheModelHowToCheck(t *testing.T) {
	if system := harnesstest.New(t).Start("Write a report.").System; !strings.Contains(system, checkMark) {
		t.Errorf("the system prompt gains %q", system)
	}
}

func TestDeniesWhatHarmsACheckedFile(t *testing.T) {
	h := checked(t, 0)
	for _, command := range []string{
		"rm out/report.csv", "rm -rf ./out/", "rm /app/out/*.csv", "rm -r *", "/bin/rm 'my notes.txt'", "ls; sudo rm test.py",
		"echo >test.py", "echo a >> test.py", "echo | tee test.py", "sed -i.bak s/a/b/ test.py", "ls\nrm test.py # tidy",
		"mv out old", "mv new.py test.py", "cp /tmp/report.csv out/", "if true; then rm test.py; fi",
	} {
		if !h.Shell(command).Denied {
			t.Errorf("%q was allowed", command)
		}
	}
}

func TestAllowsTheRest(t *testing.T) {
	h := checked(t, 0)
	for _, command := range []string{
		check, "", "cp", "cat out/report.csv", "rm check.log out/report.csv.bak", "rm -f *.tmp", "cp test.py /tmp/", "cp a.txt out",
		"sed s/a/b/ test.py", "echo 'rm test.py; ls > test.py'", "ls # ; rm test.py", "python3 test.py 2>&1", `rm "" '`,
	} {
		if v := h.Shell(command); v.Denied {
			t.Errorf("%q was denied: %s", command, v.Output)
		}
	}
}

func TestOnlyAPassedFinalCheckFreezes(t *testing.T) {
	h := checked(t, 1)
	h.AfterTool(harnesstest.Bash("python3 test.py"), harnesstest.Result{})
	if h.Shell("rm test.py").Denied {
		t.Error("the file is frozen")
	}
}

func TestTheModelCanThaw(t *testing.T) {
	h := checked(t, 0)
	if reason := h.Shell("rm test.py").Output; !strings.Contains(reason, thawMark) {
		t.Errorf("the denial says %q", reason)
	}
	if h.Shell("rm test.py "+thawMark).Denied || h.Shell("rm -r out").Denied {
		t.Error("the files are still frozen")
	}
}
