package probe

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Diagnosis says whether runs can work on this machine.
type Diagnosis struct {
	// OK is about the back end that a run would use.
	OK         bool        `json:"ok"`
	Backends   []Finding   `json:"backends"`
	Toolchains []Toolchain `json:"toolchains"`
	// Images says whether a task can run in a container image. It has no part in OK.
	Images Finding `json:"images"`
	// Remedy holds commands to paste, if a back end is denied and some are known.
	Remedy string `json:"remedy,omitempty"`
}

// Finding is the full probe of one back end.
type Finding struct {
	Backend string  `json:"backend"`
	Status  string  `json:"status"`
	Problem string  `json:"problem,omitempty"` // the cause and the next step
	Report  *Report `json:"report,omitempty"`
}

// The values of Finding.Status.
const (
	Passed  = "passed"
	Failed  = "failed"
	Denied  = "denied"
	Missing = "missing"
)

// Toolchain is a compiler for harnesses. A run needs none for a .wasm file.
type Toolchain struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Diagnose probes the named back end, or each one for "".
func Diagnose(ctx context.Context, backend string) Diagnosis {
	d := Diagnosis{Toolchains: []Toolchain{
		toolchain(ctx, "Go", "go.dev/dl", "go", "env", "GOVERSION"),
		toolchain(ctx, "Rust", "rustup.rs", "rustc", "--version"),
	}}
	for _, name := range []string{fence.Native, fence.Bwrap} {
		if backend == "" || backend == name {
			d.Backends = append(d.Backends, examine(ctx, name))
		}
	}
	d.Images = examineImages(ctx, backend)
	d.OK = usable(d.Backends)
	if len(d.Backends) > 0 && d.Backends[0].Status == Denied {
		binary, _ := os.Executable()
		if d.Backends[0].Backend == fence.Bwrap {
			binary, _ = exec.LookPath("bwrap")
		}
		d.Remedy = appArmorRemedy(os.DirFS("/"), binary)
	}
	return d
}

// usable follows a run, which passes over a back end only if it is denied.
func usable(findings []Finding) bool {
	for _, f := range findings {
		if f.Status != Denied {
			return f.Status == Passed
		}
	}
	return false
}

func examine(ctx context.Context, backend string) Finding {
	f := Finding{Backend: backend, Status: Failed}
	report, err := Run(ctx, Options{Backend: backend, Full: true})
	if err == nil {
		f.Report, err = &report, report.Err()
	}
	switch {
	case err == nil:
		f.Status = Passed
		return f
	case errors.Is(err, fence.ErrDenied):
		f.Status = Denied
	case errors.Is(err, fence.ErrNoBwrap):
		f.Status = Missing
	}
	f.Problem = err.Error()
	return f
}

// toolchain asks outside every project, so that nothing is downloaded.
func toolchain(ctx context.Context, name, site, program string, args ...string) Toolchain {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "GOTOOLCHAIN=local", "GOWORK=off", "GOFLAGS=", "RUSTUP_AUTO_INSTALL=0")
	out, err := cmd.Output()
	if err != nil {
		return Toolchain{Name: name, Problem: err.Error() + "; to build " + name + " harnesses, install it from " + site}
	}
	return Toolchain{Name: name, Version: strings.TrimSpace(string(out))}
}
