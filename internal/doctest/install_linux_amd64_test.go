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
make -C clone dist DIST=.. DIST_SYSTEMS=linux-amd64 DIST_FLAGS= PYTHON_LICENCES="$LICENCES"
sha256sum -c SHA256SUMS | grep 'whl: OK'
`

const checkAndClear = `
commit=$(git -C clone rev-parse --short=12 HEAD)
for bin in ~/go/bin ~/.local/bin; do $bin/cavesson version | grep "+$commit "; done
grep -q 'Apache License' cavesson-*/LICENSE
for part in wazero componentize-py 'PYTHON SOFTWARE FOUNDATION' HACL cloudlibc 'Mark Adler' SQLite; do
	grep -q "$part" cavesson-*/THIRD-PARTY.txt
done
rm -rf ./*
`

// TestInstall follows the README's first screen, for each way to install, with no checkout, key, cache or network.
func TestInstall(t *testing.T) {
	t.Parallel()
	blocks := readPage(t, "README.md").blocks
	blockWith := func(words string) string {
		i := slices.IndexFunc(blocks, func(b block) bool { return strings.Contains(b.text, words) })
		if i < 0 {
			t.Fatalf("the README has no block with %q", words)
		}
		return blocks[i].text
	}
	d := newUserEnv(t, append(commonEnv(t), "LICENCES="+toolFile(t, "CAVESSON_TEST_LICENCES")), "")
	mustRun(t, d, clone+blockWith("go install"))
	mustRun(t, d, pack+blockWith("tar -xzf"))
	t.Run("wheel", func(t *testing.T) { checkWheel(t, d, blockWith("pip install")) })
	mustRun(t, d, checkAndClear)
	checkFirstRun(t, d, blockWith("cavesson new"), blockWith("95% interval"))
}

func toolFile(t *testing.T, variable string) string {
	path := os.Getenv(variable)
	if path == "" {
		t.Fatalf("%s is not set; run make test-all", variable)
	}
	return path
}

func mustRun(t *testing.T, d userEnv, script string) {
	t.Helper()
	if output, err := d.run(t, script, ""); err != nil {
		t.Fatalf("%s%v\n%s", script, err, output)
	}
}

// checkFirstRun runs the first commands as an ordinary user. Only a release carries Python, so the binary from source gets Go.
func checkFirstRun(t *testing.T, d userEnv, commands, sample string) {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	check(t, err)
	home, asUser := d.dir+"/home", ""
	if os.Geteuid() == 0 {
		check(t, os.Chmod(filepath.Dir(d.dir), 0o755))
		asUser = "chown -R 65534:65534 ..; setpriv --reuid 65534 --regid 65534 --clear-groups "
	}
	for bin, language := range map[string]string{home + "/go/bin": "go", home + "/.local/bin": "python"} {
		checkStatic(t, bin+"/cavesson")
		d.env = []string{"HOME=" + home, "PATH=" + bin + ":" + strings.TrimSpace(string(goRoot)) + "/bin:/usr/bin:/bin"}
		output, err := d.run(t, "rm -rf ./*; "+asUser+"bash -e ../block", strings.ReplaceAll(commands, "--lang python", "--lang "+language))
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
