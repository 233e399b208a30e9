//go:build unix

package workspace

import "testing"

func TestVerifyNamesEachDifference(t *testing.T) {
	f := newFixture(t, shell(t, tempDir(t), "mkdir d; echo a >d/a; echo b >b; ln -s b l"))
	must(t, Verify(bg, f.work, f.base))
	for script, want := range map[string]string{
		"echo >d/new":                    `(extra: "d/new")`,
		"rm -r d":                        `(missing: "d", "d/a")`,
		"echo c >b":                      `(changed: "b")`,
		"chmod +x b":                     `(changed: "b")`,
		"rm l; ln -s d/a l":              `(changed: "l")`,
		"mv b c; ln -s c b; rm l":        `(extra: "c"; missing: "l"; changed: "b")`,
		"rm b; mkfifo b p":               `(extra: "p"; changed: "b")`,
		"touch 0 1 2 3 4 5 6 7 8 9 x yz": `"9" and 2 more)`,
	} {
		wantError(t, Verify(bg, shell(t, f.fresh(t), script), f.base), want)
	}
}

func TestCopyLeavesOutWhatCameAfterTheScan(t *testing.T) {
	f := newFixture(t, shell(t, tempDir(t), "mkdir d; echo a >d/a"))
	shell(t, f.src, "echo late >d/late")
	wantError(t, Verify(bg, f.src, f.base), `extra: "d/late"`)
	must(t, Verify(bg, f.fresh(t), f.base))
}
