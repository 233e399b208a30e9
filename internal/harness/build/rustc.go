package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// oldestRust is the minor version of the first release with the 2024 edition.
const oldestRust = 85

type rustToolchain struct{ sysroot, version string }

func findRust(ctx context.Context) (t rustToolchain, err error) {
	// The rustc on PATH may be only a proxy. The real one lies in the sysroot.
	if t.sysroot, err = askRustc(ctx, "rustc", "--print=sysroot"); err != nil {
		return t, err
	}
	if t.version, err = askRustc(ctx, filepath.Join(t.sysroot, "bin", "rustc"), "--version"); err != nil {
		return t, err
	}
	var minor int
	if _, err := fmt.Sscanf(t.version, "rustc 1.%d", &minor); err != nil || minor < oldestRust {
		return t, fmt.Errorf("building a Rust harness needs Rust 1.%d or later, and the one on PATH is %q; upgrade it", oldestRust, t.version)
	}
	if _, err := os.Stat(filepath.Join(t.sysroot, "lib", "rustlib", rustTarget, "lib")); err != nil {
		return t, fmt.Errorf("the Rust toolchain in %s lacks the %s target; run `rustup target add %[2]s`, or with conda install rust-std-%[2]s",
			t.sysroot, rustTarget)
	}
	return t, nil
}

// askRustc runs outside every project, so that no rust-toolchain file can make rustup fetch or run another compiler.
func askRustc(ctx context.Context, program, question string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, question)
	cmd.Dir, cmd.Env, cmd.Stderr = string(filepath.Separator), append(os.Environ(), "RUSTUP_AUTO_INSTALL=0"), &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("building a Rust harness needs rustc on PATH; install Rust from rustup.rs and run `rustup target add %s`, or pass a .wasm file", rustTarget)
	} else if err != nil {
		return "", fmt.Errorf("`%s %s` failed: %w; check that your Rust installation works\n%s", program, question, err, text.EscapeBlock(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

// inFence shows the compiler and its libraries. The rest of a sysroot, such as a conda prefix, may hold anything.
func (t rustToolchain) inFence() (mounts []fence.Mount, env []string) {
	// A distribution's toolchain is there already, and links to its neighbours.
	if t.sysroot == "/usr" || strings.HasPrefix(t.sysroot, "/usr/") {
		return nil, []string{"PATH=" + t.sysroot + "/bin:/usr/bin:/bin"}
	}
	for _, part := range []string{"bin/rustc", "lib"} {
		mounts = append(mounts, fence.Mount{Source: filepath.Join(t.sysroot, part), Target: "/toolchain/" + part})
	}
	return mounts, []string{"PATH=/toolchain/bin:/usr/bin:/bin"}
}
