package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"github.com/cavesson-dev/cavesson/internal/secret"
)

func (t *tree) keepOut(secrets secret.Set, base Manifest) {
	t.secrets, t.own = secrets, map[[2]Text]bool{}
	for _, e := range base {
		if t.tellsSecret(e) {
			t.own[[2]Text{e.Path, e.Target}] = true
		}
	}
}

// tellsSecret reports whether the agent put a secret in e's path or target.
func (t *tree) tellsSecret(e Entry) bool {
	text := string(e.Path + "\x00" + e.Target)
	return t.secrets.Text(text) != text && !t.own[[2]Text{e.Path, e.Target}]
}

// copyMasked makes e's file in dst without the secrets, at the same size, and returns its digest.
func (t *tree) copyMasked(dst *os.Root, e Entry) (string, error) {
	h := sha256.New()
	err := writeFile(dst, string(e.Path), func(w io.Writer) error {
		masked := t.secrets.FileWriter(io.MultiWriter(h, w))
		return errors.Join(copyChecked(t.root, e, masked), masked.Close())
	})
	return hex.EncodeToString(h.Sum(nil)), err
}
