package language

import (
	"os"
	"path"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// python implements [Language] for Python. Nothing compiles it: its source is attached to the interpreter of package python.
type python struct{}

const pythonMain = "harness.py"

func (python) Facts() Facts {
	return Facts{
		Name: "python", Title: "Python", Extension: ".py", MainFile: pythonMain, Marker: pythonMain, MarkerTitle: pythonMain,
		Reference: []string{"python/cavesson/reference.md"}, TestCommand: "pytest", LoadTest: "test_harness.py",
	}
}

// Ignores skips tests, caches and virtual environments, but only beside harness.py: a harness in another language may embed such files.
func (python) Ignores(folder *os.Root, name string, isDir bool) bool {
	base := path.Base(name)
	switch {
	case !exists(folder, pythonMain):
		return false
	case isDir:
		return base == "__pycache__" || exists(folder, name+"/pyvenv.cfg")
	}
	return isPythonTest(name) || base == "conftest.py" || base == "pytest.ini"
}

func isPythonTest(name string) bool {
	return strings.HasPrefix(path.Base(name), "test_") && path.Ext(name) == ".py" || strings.HasSuffix(name, "_test.py")
}

func (python) CheckLayout(src Source) error {
	if holds(src.Files, "*.py") {
		return src.Refuse("its folder has no %s; give its main file that name, or name one .py file", pythonMain)
	}
	return nil
}

func (python) Scaffold() (files.Tree, error) {
	tree, err := starterFiles("python")
	if err != nil {
		return nil, err
	}
	sdkFiles, err := readUnder(sdk.Source, "python/cavesson", "__init__.py", "_binary.py", "abi", "harness", "testing")
	if err != nil {
		return nil, err
	}
	tree.Add(sdkCopyDir+"/cavesson", sdkFiles)
	return tree, nil
}
