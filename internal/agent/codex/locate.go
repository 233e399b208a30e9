package codex

import (
	"fmt"
	"path"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	manifest = "codex-package.json"
	// scriptHost runs the scripts of the models that write them.
	scriptHost = "codex-code-mode-host"
)

// Locate passes over npm's launcher, so that the fence needs no Node.
func (codex) Locate(file string) (*adapter.Install, error) {
	if !adapter.IsNative(file) {
		var err error
		if file, err = launched(file); err != nil {
			return nil, err
		}
	}
	install := &adapter.Install{Program: []string{path.Join(adapter.InstallDir, "bin/codex")}}
	bin := filepath.Dir(file)
	show := func(source, target string) bool {
		source, err := filepath.EvalSymlinks(source)
		if err == nil {
			install.Mounts = append(install.Mounts, fence.Mount{Source: source, Target: path.Join(adapter.InstallDir, target)})
		}
		return err == nil
	}
	show(file, "bin/codex")
	host := filepath.Join(bin, scriptHost)
	if !show(host, "bin/"+scriptHost) {
		return nil, fmt.Errorf("%s has no %s beside it, which current models' tools need; %s", file, scriptHost, reinstall())
	}
	install.Code = []string{file, host}
	if data, err := text.ReadFile(filepath.Join(bin, "..", manifest), 1<<20); err == nil {
		install.Version = gjson.GetBytes(data, "version").Str
		show(filepath.Join(bin, "..", manifest), manifest)
		show(filepath.Join(bin, "..", "codex-path"), "codex-path") // ripgrep, which the prompt recommends
	}
	return install, nil
}

// launched returns the program that npm's launcher would start.
func launched(launcher string) (string, error) {
	p := adapter.Owner(launcher)
	if p == nil || p.Name != facts.Package {
		return "", fmt.Errorf("%s is neither Codex's Linux program nor its npm launcher; name one of those with --agent-path", launcher)
	}
	platform, dir := facts.Package+"-linux-"+adapter.NodeArch, p.Dir
	if dependency := p.Dependency(platform); dependency != nil {
		dir = dependency.Dir
	}
	target := map[string]string{"x64": "x86_64", "arm64": "aarch64"}[adapter.NodeArch] + "-unknown-linux-musl"
	file := filepath.Join(dir, "vendor", target, "bin", "codex")
	if !adapter.IsNative(file) {
		return "", fmt.Errorf("%s lacks its program, from the package %s; %s", p.Dir, platform, reinstall())
	}
	return file, nil
}

func reinstall() string {
	return fmt.Sprintf("install it whole (npm install -g %s@%s)", facts.Package, facts.Tested)
}
