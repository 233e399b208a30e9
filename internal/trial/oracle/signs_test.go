package oracle

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestMissingProgramsAreReadByName(t *testing.T) {
	for line, want := range map[string]string{
		"/tests/test.sh: line 4: uvx: command not found":                          "uvx",
		"/tests/test.sh: 4: pytest: not found":                                    "pytest",
		"sh: jq: not found":                                                       "jq",
		"/tests/test.sh: line 2: /usr/local/bin/node: No such file or directory":  "node",
		"/usr/bin/env: ‘ruby’: No such file or directory":                         "ruby",
		"timeout: failed to run command 'go': No such file or directory":          "go",
		"/usr/bin/python3: No module named pytest":                                "pytest",
		"ModuleNotFoundError: No module named 'numpy.linalg'":                     "numpy",
		"FileNotFoundError: [Errno 2] No such file or directory: 'gcc'":           "gcc",
		"x: error while loading shared libraries: libz.so.1: cannot open it":      "libz.so.1",
		"FileNotFoundError: [Errno 2] No such file or directory: '/app/out.json'": "",
		"/tests/test.sh: line 2: ./frob: No such file or directory":               "",
		"cat: result.txt: No such file or directory":                              "",
		"FAILED: key not found":                                                   "",
		"curl: (22) The requested URL returned error: 503":                        "", // with no network, these words mean nothing
	} {
		var o Observed
		var signs []Sign
		if want != "" {
			signs = []Sign{{missingProgram, want}}
		}
		o.readOutput(line+"\n", 0)
		if !slices.Equal(o.Signs, signs) {
			t.Errorf("%s: got %v, want %v", line, o.Signs, signs)
		}
	}
}

func TestOnlyAPlainCallShowsThatTheTestsNeedATool(t *testing.T) {
	dir := t.TempDir()
	for script, want := range map[string]bool{
		"pytest /tests": true,
		"if [ -f done ] && pytest -q; then :; fi":   true,
		"# run it && pytest later":                  false,
		"echo we do not use pytest here":            false,
		"python3 t.py || pytest t.py":               false,
		"command -v pytest && pytest t.py":          false,
		"PATH=/app/bin:$PATH\npytest t.py":          false,
		"source /app/env/bin/activate\npytest t.py": false,
	} {
		if err := os.WriteFile(filepath.Join(dir, "test.sh"), []byte(script), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := callsTool(dir, "pytest"); got != want {
			t.Errorf("%q: got %v", script, got)
		}
	}
}
