//go:build unix

package workspace

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// looseObject stores an object as git does, and returns its ID.
func looseObject(t *testing.T, dir, kind, content string) [20]byte {
	raw := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	id := sha1.Sum(raw)
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	_, _ = w.Write(raw)
	must(t, w.Close())
	file := fmt.Sprintf("%s/.git/objects/%x/%x", dir, id[:1], id[1:])
	must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(t, os.WriteFile(file, b.Bytes(), 0o644))
	return id
}

// commit puts a commit of one file on the branch main.
func commit(t *testing.T, dir, name, content string) string {
	blob := looseObject(t, dir, "blob", content)
	tree := looseObject(t, dir, "tree", "100644 "+name+"\x00"+string(blob[:]))
	id := looseObject(t, dir, "commit", fmt.Sprintf("tree %x\nparent %040d\n\nStart\n", tree, 1))
	return shell(t, dir, fmt.Sprintf("cd .git; mkdir -p refs/heads; echo ref: refs/heads/main >HEAD; echo %x >refs/heads/main", id))
}

func publicFixture(t *testing.T, src string) fixture {
	t.Helper()
	scanned, err := ScanPublic(src)
	must(t, err)
	f := fixture{src: src, out: filepath.Join(tempDir(t), "out")}
	data, err := json.Marshal(scanned) // as a worker gets it
	must(t, err)
	must(t, json.Unmarshal(data, &f.base))
	f.work = f.fresh(t)
	must(t, Verify(bg, f.work, f.base))
	return f
}

func TestOnlyHeadIsCopied(t *testing.T) {
	src := commit(t, commit(t, tempDir(t), "a", "the answer"), "a", "to do")
	shell(t, src, "cd .git; mkdir hooks logs; for f in config hooks/pre-commit logs/HEAD refs/stash ORIG_HEAD; do echo the answer >$f; done")
	const leaks = "grep -r 'the answer' . | wc -l | tr -d ' ' >count; test $(cat count) "
	shell(t, newFixture(t, src).work, leaks+"-gt 0")
	f := publicFixture(t, src)
	shell(t, f.fresh(t), leaks+"-eq 0; grep -q 'to do' .git/objects/pack/*.pack; test $(find .git -type f | wc -l) -eq 7")

	// The digest depends on HEAD alone, and on no version of any library.
	same(t, "sha256:2a7edfece357764b4d83c6c4c474cf30c4fb6bb69a781884484fe6c3ab2963a9", f.base.Digest())
	same(t, f.base, publicFixture(t, commit(t, tempDir(t), "a", "to do")).base)
	same(t, f.base, publicFixture(t, f.work).base)

	same(t, 1, len(f.capture(t).Entries))
	f.out = tempDir(t)
	shell(t, f.work, "echo x >.git/HEAD; rm .git/index")
	f.roundTrip(t)
}

func TestCopyRefusesAHeadThatMoved(t *testing.T) {
	f := publicFixture(t, commit(t, tempDir(t), "a", "to do"))
	commit(t, f.src, "a", "the answer")
	wantError(t, Copy(f.src, tempDir(t), f.base), `".git" has changed`)
}

func TestRepositoriesThatCannotBeCutDown(t *testing.T) {
	for script, want := range map[string]string{
		"mv .git old.git":                                  `"old.git" is a bare Git repository`,
		"rm -r .git/objects/*":                             "is missing, as in a partial or shared clone",
		"rm .git/HEAD; mkfifo .git/HEAD":                   "not a regular file",
		"mv .git/objects o; ln -s ../o .git/objects":       "not a folder",
		"echo ref: refs/heads/../../../x >.git/HEAD":       "not a branch",
		"echo ref: refs/heads/.invalid >.git/HEAD":         "reftable",
		"printf %064d 1 >.git/HEAD":                        "not a SHA-1",
		`set .git/objects/*/*; cp "$1" "$2"; cp "$1" "$3"`: "is damaged",
	} {
		_, err := ScanPublic(shell(t, commit(t, tempDir(t), "a", "to do"), script))
		wantError(t, err, want)
	}
	_, err := ScanPublic(commit(t, tempDir(t), "..", "to do"))
	wantError(t, err, "bad entry")
}

func TestATreeOfRepeatsIsRefused(t *testing.T) {
	dir := commit(t, tempDir(t), "a", "")
	id := looseObject(t, dir, "tree", "")
	for range 40 {
		id = looseObject(t, dir, "tree", strings.ReplaceAll("40000 a\x00_40000 b\x00_", "_", string(id[:])))
	}
	shell(t, dir, fmt.Sprintf("echo %x >.git/HEAD", looseObject(t, dir, "commit", fmt.Sprintf("tree %x\n", id))))
	_, err := ScanPublic(dir)
	wantError(t, err, "HEAD holds more than")
}
