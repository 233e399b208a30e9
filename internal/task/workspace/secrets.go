package workspace

import (
	"context"
	"io"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
)

// Unknown returns the secrets that appear nowhere in dir, a fresh Copy of base. The others are the task's own data.
func Unknown(ctx context.Context, dir string, base Manifest, secrets secret.Set) (secret.Set, error) {
	files, err := openCursor(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer files.close()
	finder := secrets.Writer(io.Discard)
	for _, e := range base {
		_, _ = io.WriteString(finder, "\x00"+e.names()+"\x00") // Discard never fails
		if e.Kind == File {
			if _, err := readFile(files, e, finder); err != nil {
				return nil, err
			}
		}
	}
	_ = finder.Close()
	return slices.DeleteFunc(slices.Clone(secrets), finder.Found), nil
}

func (e Entry) names() string { return string(e.Path + "\x00" + e.Target) }

func (t *tree) tellsSecret(e Entry) bool { return t.secrets.Text(e.names()) != e.names() }
