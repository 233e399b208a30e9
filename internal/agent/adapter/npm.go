package adapter

import (
	"path/filepath"
	"runtime"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// NodeArch is npm's word for this machine's processor.
var NodeArch = map[string]string{"amd64": "x64", "arm64": "arm64"}[runtime.GOARCH]

// A Package is an installed npm package.
type Package struct{ Dir, Name, Version string }

// Owner returns the package that holds a file, or nil.
func Owner(path string) *Package {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if p := packageAt(dir); p != nil {
			return p
		}
	}
	return nil
}

// Dependency finds another package from p as Node would, or returns nil.
func (p *Package) Dependency(name string) *Package {
	for dir := p.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if found, err := filepath.EvalSymlinks(filepath.Join(dir, "node_modules", name)); err == nil {
			return packageAt(found)
		}
	}
	return nil
}

func packageAt(dir string) *Package {
	data, _ := text.ReadFile(filepath.Join(dir, "package.json"), 1<<20)
	if name := gjson.GetBytes(data, "name").Str; name != "" {
		return &Package{dir, name, gjson.GetBytes(data, "version").Str}
	}
	return nil
}
