//go:build unix && tools

package workspace

import "testing"

// These run git, on repositories that the test itself has made.
const gitSetup = `export HOME="$PWD/none" XDG_CONFIG_HOME= GIT_CONFIG_NOSYSTEM=1
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.invalid GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.invalid
`

// history leaves HEAD's big file as a delta of a later one, which holds the answer.
const history = `git init -q -b topic/a deep/repo; cd deep/repo
mkdir d; seq 30000 >d/big; : >d.empty; echo : >run; chmod +x run; ln -s run link
git add .; git commit -qm first
echo more >>d/big; git commit -qam second
git checkout -qb future; echo the answer >>d/big; git commit -qam fix; git tag -am fixed v2
git checkout -q topic/a; echo the answer >run; git stash -q
`

const answers = `test $(git cat-file --batch-all-objects --batch | grep -ac 'the answer') `

func TestGitWorksInTheCopy(t *testing.T) {
	for name, layout := range map[string]string{
		"loose":      "",
		"packed":     "git gc -q --aggressive",
		"ref deltas": "git -c repack.useDeltaBaseOffset=false repack -qadf",
		"detached":   "git checkout -q --detach",
	} {
		t.Run(name, func(t *testing.T) {
			src := shell(t, tempDir(t), gitSetup+history+layout+"\ngit rev-parse HEAD >../head\n"+answers+"-gt 0")
			shell(t, publicFixture(t, src).work, gitSetup+`cd deep/repo
				`+answers+`-eq 0
				git fsck --strict --full
				test "$(git rev-list --all HEAD)" = "$(cat ../head)"
				test $(git cat-file --batch-all-objects --batch-check | wc -l) -eq 7
				test -z "$(git status --porcelain; git tag; git stash list; git reflog)"
				echo new >run; git commit -qam third; git gc -q
				test $(git log --oneline | wc -l) -eq 2`)
		})
	}
}

func TestRepositoryWithNoCommit(t *testing.T) {
	src := shell(t, tempDir(t), gitSetup+"git init -q; echo a >a")
	shell(t, publicFixture(t, src).work, gitSetup+"git add a; git commit -qm first")
}
