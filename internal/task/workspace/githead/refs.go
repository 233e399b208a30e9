package githead

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const maxRefs = 64 << 20

func readHead(open Open) (branch string, commit plumbing.Hash, err error) {
	text, err := readText(open, "HEAD")
	if err != nil {
		return "", commit, err
	}
	if name, symbolic := strings.CutPrefix(text, "ref:"); symbolic {
		branch = strings.TrimSpace(name)
		if branch == "refs/heads/.invalid" {
			return "", commit, errors.New("its refs are in the reftable format")
		}
		if !strings.HasPrefix(branch, "refs/heads/") || plumbing.ReferenceName(branch).Validate() != nil {
			return "", commit, fmt.Errorf("HEAD names %.80q, which is not a branch", branch)
		}
		if text, err = readRef(open, branch); err != nil || text == "" {
			return branch, commit, err
		}
	}
	commit, err = parseID(text)
	return branch, commit, err
}

// readRef returns "" for a branch that has no commit yet.
func readRef(open Open, name string) (string, error) {
	if text, err := readText(open, name); err == nil && text == "" {
		return "", fmt.Errorf("%.80q is empty", name)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	packed, err := readText(open, "packed-refs")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	for line := range strings.Lines(packed) {
		if id, ref, _ := strings.Cut(strings.TrimSpace(line), " "); ref == name {
			return id, err
		}
	}
	return "", err
}

func readText(open Open, name string) (string, error) {
	f, err := open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxRefs+1))
	if len(data) > maxRefs {
		return "", fmt.Errorf("%.80q is larger than %d MiB", name, maxRefs>>20)
	}
	return strings.TrimSpace(string(data)), err
}

func parseID(text string) (plumbing.Hash, error) {
	if !plumbing.IsHash(text) {
		return plumbing.ZeroHash, fmt.Errorf("%.80q is not a SHA-1 object ID", text)
	}
	return plumbing.NewHash(text), nil
}
