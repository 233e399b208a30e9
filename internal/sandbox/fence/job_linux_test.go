package fence

import (
	"os"
	"strings"
	"testing"
)

func startJob(t *testing.T, j Job) *Fence {
	t.Helper()
	spec, err := j.Spec()
	must(t, err)
	return start(t, spec)
}

func TestRolesUnderEveryName(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"plain", `it's "two" words`, strings.Repeat("n", 200)} {
		top := folder(t, name+"/f", "", name+"/.git/config", "", name+"/a/b/kept/f", "", "tool/run", "")
		dir, link := top+"/"+name, top+"/link"
		must(t, os.Symlink(name, link))
		must(t, os.Symlink("a/b/kept", dir+"/short"))
		builder := startJob(t, Job{Role: Builder, Workspace: link, Inputs: []string{link + "/short", top + "/tool"}})
		reader := startJob(t, Job{Role: Reader, Workspace: link})
		for _, path := range []string{"/app", dir, link} {
			inside(t, builder, `cd "$1" && touch f a/b/new`, path).prints(t, "")
			inside(t, builder, `touch "$1/.git/config"`, path).fails(t, "Read-only")
			inside(t, builder, `touch "$1/short/f"`, path).fails(t, "Read-only")
			for _, moved := range []string{".git", "a", "a/b", "a/b/kept"} {
				inside(t, builder, `mv "$1" "$1.old"`, path+"/"+moved).fails(t, "busy")
			}
			inside(t, reader, `cat "$1/f"`, path).prints(t, "")
			inside(t, reader, `touch "$1/f"`, path).fails(t, "Read-only")
		}
		inside(t, builder, `touch "$1/tool/run"`, top).fails(t, "Read-only")
		inside(t, builder, `mkdir /tmp/own && mv /tmp/own /tmp/own.old`).prints(t, "")
	}
}

func TestRefusedJobs(t *testing.T) {
	pointer, linked := folder(t, ".git", "gitdir: ../elsewhere"), folder(t, "real/config", "")
	must(t, os.Symlink("real", linked+"/.git"))
	for _, role := range []string{Reader, Builder} {
		for because, j := range map[string]Job{
			"pointer file": {Role: role, Workspace: pointer},
			"is a link":    {Role: role, Workspace: linked},
			"not a folder": {Role: role, Workspace: pointer + "/.git"},
			"no such file": {Role: role, Inputs: []string{pointer + "/missing"}},
			"empty":        {Role: role, Inputs: []string{""}},
			"unknown role": {Role: "writer"},
		} {
			if _, err := j.Spec(); err == nil || !strings.Contains(err.Error(), because) {
				t.Errorf("%+v: got %v, want %q", j, err, because)
			}
		}
	}
}
