//go:build unix

package workspace

import (
	"encoding/json"
	"testing"
)

func TestCopiesAreAlikeAndWritable(t *testing.T) {
	usual := usualFixture(t)
	readOnly := newFixture(t, shell(t, tempDir(t), baseScript+`; touch -t 199901010000 a; chmod -R a-w .`))
	same(t, usual.base.Digest(), readOnly.base.Digest())
	same(t, snapshot(t, usual.work), snapshot(t, readOnly.work))
	shell(t, readOnly.fresh(t), `[ -z "$(find . ! -perm -200)" ]`)
}

func TestDigestCoversEverything(t *testing.T) {
	seen := map[string]string{}
	for _, edit := range []string{`:`, `echo uno > a`, `mv a b`, `chmod +x a`, `mkdir e`, `rm l; ln -s a l`} {
		m, err := Scan(shell(t, tempDir(t), baseScript+"\n"+edit))
		must(t, err)
		if other, clash := seen[m.Digest()]; clash {
			t.Errorf("%q and %q give one digest", edit, other)
		}
		seen[m.Digest()] = edit
	}
}

func TestManifestSurvivesJSON(t *testing.T) {
	m := append(usualFixture(t).base, Entry{Path: "\xff", Kind: Link, Target: "\xfe"})
	data, err := json.Marshal(m)
	must(t, err)
	var got Manifest
	must(t, json.Unmarshal(data, &got))
	same(t, m, got)
}

func TestEmptyBase(t *testing.T) {
	f := newFixture(t, "")
	must(t, Changes{}.Apply(bg, f.work))
	shell(t, f.work, `[ -z "$(ls -A)" ]; echo x > a`)
	f.roundTrip(t)
}

func TestCopyRefusesASourceThatChanged(t *testing.T) {
	for edit, want := range map[string]string{
		`echo uno > a`:      "has changed",
		`echo more >> a`:    "has changed",
		`mv a b; ln -s b a`: "not a regular file",
		`rm a; mkfifo a`:    "not a regular file",
	} {
		f := usualFixture(t)
		wantError(t, Copy(shell(t, f.src, edit), tempDir(t), f.base), want)
	}
}

func TestCopyNeedsAnEmptyFolder(t *testing.T) {
	f := usualFixture(t)
	wantError(t, Copy(f.src, f.work, f.base), "not empty")
}

func TestScanRefusesAPipe(t *testing.T) {
	_, err := Scan(shell(t, tempDir(t), `mkfifo p`))
	wantError(t, err, `"p" is a pipe`)
}
