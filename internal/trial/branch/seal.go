package branch

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

// A sealer encrypts what may hold a forwarded secret, under a key that is derived from those secrets. Masking would not do: a branch
// needs the very bytes, and bash quotes a value in ways that no mask foresees. Without secrets, the zero sealer changes nothing.
type sealer struct{ aead cipher.AEAD }

// keys keeps the key for each list of secrets, since deriving one is slow on purpose, to hinder the guessing of a weak secret.
var keys sync.Map

func keyOf(secrets []string) ([]byte, error) {
	password := digest.Of(slices.Sorted(slices.Values(secrets))...)
	if known, ok := keys.Load(password); ok {
		return known.([]byte), nil
	}
	key, err := pbkdf2.Key(sha256.New, password, []byte("cavesson's tape of an episode"), 600_000, 32)
	if err == nil {
		keys.Store(password, key)
	}
	return key, err
}

// SecretsDigest identifies a set of secrets, and is safe to store: it is as slow to guess them from it as from a tape. It is empty for none.
func SecretsDigest(secrets []string) (string, error) {
	if len(secrets) == 0 {
		return "", nil
	}
	key, err := keyOf(secrets)
	return digest.Bytes(key), err
}

func newSealer(secrets []string) (sealer, error) {
	if len(secrets) == 0 {
		return sealer{}, nil
	}
	key, err := keyOf(secrets)
	if err != nil {
		return sealer{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return sealer{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead}, err
}

func (s sealer) seal(plain []byte) []byte {
	if s.aead == nil {
		return plain
	}
	return s.aead.Seal(nil, nil, plain, nil)
}

func (s sealer) open(sealed []byte) ([]byte, error) {
	if s.aead == nil {
		return sealed, nil
	}
	return s.aead.Open(nil, nil, sealed, nil)
}
