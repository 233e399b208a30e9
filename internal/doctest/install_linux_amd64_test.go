//go:build tools

package doctest

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// clone makes a repository of the work tree, which need not have one, and clones that by its URL.
const clone = `
git init -q origin
git -C origin --work-tree "$REPO" add -A
git -C origin -c user.name=test -c user.email=test@example.com commit -qm release
git clone -q "file://$PWD/origin" clone
unset GOFLAGS
cd clone
`

// Without -trimpath the archive's build shares the cache of the others.
const pack = `
make -C clone dist DIST=.. DIST_SYSTEMS=linux-amd64 DIST_FLAGS=
sha256sum -c SHA256SUMS
`

const checkAndClear = `
commit=$(git -C clone rev-parse --short=12 HEAD)
for bin in ~/go/bin ~/.local/bin; do $bin/cavesson version | grep "+$commit "; done
grep -q 'Apache License' cavesson-*/LICENSE
grep -q wazero cavesson-*/THIRD-PARTY.txt
rm -rf ./*
`

// TestInstall follows the README's first screen as an ordinary user, with no checkout, key, cache or network.
func TestInstall(t *testing.T) {
	t.Parallel()
	blocks := readPage(t, "README.md").blocks
	fromClone, fromArchive, firstRun, sample := blocks[0].text, blocks[1].text, blocks[2].text, blocks[3].text
	d := newUserEnv(t, commonEnv(t), "")
	for _, script := range []string{clone + fromClone, pack + fromArchive, checkAndClear} {
		if output, err := d.run(t, script, ""); err != nil {
			t.Fatalf("%s%v\n%s", script, err, output)
		}
	}

	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	check(t, err)
	home, asUser := d.dir+"/home", ""
	if os.Geteuid() == 0 {
		check(t, os.Chmod(filepath.Dir(d.dir), 0o755))
		asUser = "chown -R 65534:65534 ..; setpriv --reuid 65534 --regid 65534 --clear-groups "
	}
	for _, bin := range []string{home + "/go/bin", home + "/.local/bin"} {
		checkStatic(t, bin+"/cavesson")
		d.env = []string{"HOME=" + home, "PATH=" + bin + ":" + strings.TrimSpace(string(goRoot)) + "/bin:/usr/bin:/bin"}
		output, err := d.run(t, "rm -rf ./*; "+asUser+"bash -e ../block", firstRun)
		if err == nil {
			err = shows(output, sample)
		}
		if err != nil || strings.Contains(output, "\x1b") {
			t.Fatalf("from %s: %v\n%s", bin, err, output)
		}
	}
}

func checkStatic(t *testing.T, program string) {
	file, err := elf.Open(program)
	check(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Errorf("%s is not static", program)
	}
}
