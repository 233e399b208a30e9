//go:build tools

package doctest

import "testing"

// newEnvironment gives a virtual environment the pinned Python's pip and pytest, and leaves little else on PATH.
const newEnvironment = `
"$PYTHON" -m venv --system-site-packages --without-pip ../venv
pip() { python -m pip --no-cache-dir --disable-pip-version-check "$@" --no-index; }
pytest() { python -m pytest "$@"; }
mkdir -p ../path
ln -sf "$(command -v grep)" "$(command -v ls)" "$(command -v cat)" ../path
PATH=$PWD/../venv/bin:$PWD/../path
`

const useWheel = `
if command -v go; then exit 1; fi
ls ../venv/lib/*/site-packages/cavesson/py.typed
grep -q 'PYTHON SOFTWARE FOUNDATION LICENSE' ../venv/lib/*/site-packages/cavesson-*.dist-info/licenses/THIRD-PARTY.txt
[ "$(PATH= ../venv/bin/python -m cavesson version)" = "$(cavesson version)" ]

cavesson new guard --lang python
pytest guard
model="--tasks examples/tasks --model scripted/examples/demo-model.yaml"
cavesson run --harness none --harness guard $model --out first-run
cavesson compare first-run --json >compared

cat >proposer.yaml <<'END'
rules:
  - replies:
      - bash: |
          cat >>harness.py <<'EOF'
          reminders = ["Check your work before you finish."]

          @harness.on_stop
          def remind(stop):
              if reminders:
                  stop.continue_with(reminders.pop())
          EOF
      - calls: [{name: check_draft, arguments: {}}]
      - text: The agent stops before it has checked its work.
END
cavesson evolve --from examples/loops/seed $model --split-seed 6 --iterations 1 --proposer-model scripted/proposer.yaml --out evolution
grep 'def remind' evolution/winner/source/harness.py
`

// Without the binary, the package must say how to get one.
const usePackageAlone = `
pip install --no-build-isolation --target alone ./clone/python
ls alone/cavesson/py.typed alone/cavesson/reference.md
if PATH= PYTHONPATH=alone ../venv/bin/python -m cavesson version 2>said; then exit 1; fi
grep "install a release's wheel" said
`

// checkWheel installs the wheel that lies in d's working folder, and uses it with no Go, no cache and no network.
func checkWheel(t *testing.T, d userEnv, install string) {
	d.env = []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin", "PYTHON=" + toolFile(t, "CAVESSON_TEST_PYTHON")}
	mustRun(t, d, "set -x"+newEnvironment+usePackageAlone+install+useWheel)
}
