package cluster

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/base/version"
)

const (
	// format is the version of the files that hold keys and invites.
	format = 1
	// serverName is the name in the certificate that newKey makes. Clients expect it at whatever address they reach the server.
	serverName = "cavesson"
)

// A Key is a coordinator's secret. Whoever has it can issue credentials, and read the oracles.
type Key struct {
	Format int `json:"format"`
	// SigningKey is the seed of a NATS account or, if Account is set, of one of that account's signing keys.
	SigningKey string `json:"signing_key"`
	Account    string `json:"account,omitempty"`
	serverIdentity

	// OperatorKey and TLSKey are needed only for a server that cavesson starts or configures.
	OperatorKey string `json:"operator_key,omitempty"`
	TLSKey      string `json:"tls_key,omitempty"`

	signer nkeys.KeyPair
}

// DefaultKeyFile returns a path in the user's configuration folder. The key is kept out of run folders, since people share those.
func DefaultKeyFile() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("finding a place for the cluster's key: %w; name a file with --cluster-key", err)
	}
	return filepath.Join(dir, "cavesson", "cluster.key"), nil
}

// LoadKey reads the key at path. If there is none and create is true, it makes one first.
func LoadKey(path string, create bool) (*Key, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, fmt.Errorf("there is no key at %s; `cavesson cluster init` makes one with a server's configuration, and --cluster-key names another", path)
		}
		if err := writeSecret(path, newKey(), os.Link); err != nil && !errors.Is(err, fs.ErrExist) { // another process may create it first
			return nil, fmt.Errorf("making the cluster's key: %w; name another file with --cluster-key", err)
		}
	}
	k := new(Key)
	if err := readSecret(path, k); err != nil {
		return nil, fmt.Errorf("%s is not a cluster's key: %w; see docs/cluster.md", path, err)
	}
	return k, nil
}

// check validates a key that was read from a file, and sets its signer.
func (k *Key) check() (err error) {
	k.signer, err = nkeys.FromSeed([]byte(k.SigningKey))
	if err != nil || nkeys.CompatibleKeyPair(k.signer, nkeys.PrefixByteAccount) != nil {
		return errors.New(`"signing_key" must be the whole seed of an account's key, which starts with SA`)
	}
	if k.Account != "" && !nkeys.IsValidPublicAccountKey(k.Account) {
		return errors.New(`"account" must be the account's whole public key, which starts with A`)
	}
	return k.requireTLS(new(nats.Options))
}

func newKey() *Key {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0), // wide, as invites pin it and a worker's clock may be wrong
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	return &Key{
		Format:         format,
		SigningKey:     string(must(must(nkeys.CreateAccount()).Seed())),
		serverIdentity: serverIdentity{CA: encodePEM("CERTIFICATE", certificate), ServerName: serverName},
		OperatorKey:    string(must(must(nkeys.CreateOperator()).Seed())),
		TLSKey:         encodePEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private))),
	}
}

func encodePEM(kind string, data []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
}

// must panics on an error. It is for calls that cannot fail on a working system: making keys, signing, and encoding plain data.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A serverIdentity says which TLS certificate to accept. The zero value trusts the system's authorities for the name in the URL.
type serverIdentity struct {
	CA         string `json:"ca,omitempty"`
	ServerName string `json:"server_name,omitempty"`
}

// requireTLS is a [nats.Option] that refuses a server without TLS, or with another identity.
func (s serverIdentity) requireTLS(o *nats.Options) error {
	o.Secure, o.TLSConfig = true, &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.ServerName}
	if s.CA != "" {
		o.TLSConfig.RootCAs = x509.NewCertPool()
		if !o.TLSConfig.RootCAs.AppendCertsFromPEM([]byte(s.CA)) {
			return errors.New(`"ca" holds no certificate in PEM form`)
		}
	}
	return nil
}

// A credential identifies a NATS user. JWT holds its signed permissions, and Seed is its private key.
type credential struct {
	JWT  string `json:"jwt"`
	Seed string `json:"seed"`
}

// issue returns a JWT that gives these permissions to the user with this public key. Empty permissions allow everything.
func (k *Key) issue(user string, allowed jwt.Permissions) string {
	claims := jwt.NewUserClaims(user)
	claims.IssuerAccount, claims.Permissions = k.Account, allowed
	if len(allowed.Sub.Allow) > 0 {
		claims.Subs = 64 // only the coordinator may have any number of subscriptions
	}
	return must(claims.Encode(k.signer))
}

func (k *Key) newUser(allowed jwt.Permissions) credential {
	user := must(nkeys.CreateUser())
	return credential{k.issue(must(user.PublicKey()), allowed), string(must(user.Seed()))}
}

// connect returns a connection that reconnects for ever. While the server is away, sending fails at once.
func (c credential) connect(urls []string, more ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(strings.Join(urls, ","), append([]nats.Option{
		nats.UserJWTAndSeed(c.JWT, c.Seed), nats.Name("cavesson"), nats.DontRandomize(), nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectJitter(0, 500*time.Millisecond),
		nats.ReconnectBufSize(-1), nats.PingInterval(5 * time.Second), nats.MaxPingsOutstanding(4), nats.FlusherTimeout(20 * time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // ignore errors: a request whose answer is lost is sent again
	}, more...)...)
}

// An Invite is the file with which workers join. It lets any number of machines ask for credentials of their own, and nothing else.
type Invite struct {
	Format int      `json:"format"`
	Role   Role     `json:"role"`
	URLs   []string `json:"urls"`
	serverIdentity
	credential
}

// ReadInvite reads an invite that a coordinator wrote.
func ReadInvite(path string) (*Invite, error) {
	in := new(Invite)
	if err := readSecret(path, in); err != nil {
		return nil, fmt.Errorf("%s is not an invite: %w; copy the file that the coordinator's --invite names", path, err)
	}
	return in, nil
}

func (in *Invite) check() error {
	if in.Role != RoleWorker && in.Role != RoleGrader || len(in.URLs) == 0 || in.JWT == "" {
		return errors.New("it lacks a role, an address or a credential")
	}
	if _, err := nkeys.FromSeed([]byte(in.Seed)); err != nil {
		return errors.New(`its "seed" is damaged`)
	}
	if err := checkURLs(in.URLs); err != nil {
		return err
	}
	return in.requireTLS(new(nats.Options))
}

// checkURLs refuses a malformed address, to which a worker would otherwise try to connect for ever.
func checkURLs(urls []string) error {
	for _, given := range urls {
		whole := strings.TrimSpace(given)
		if !strings.Contains(whole, "://") {
			whole = "tls://" + whole
		}
		if u, err := url.Parse(whole); err != nil || u.Hostname() == "" || !slices.Contains([]string{"tls", "nats", "wss"}, u.Scheme) {
			return fmt.Errorf("%q is not an address like tls://HOST:4222", given)
		}
	}
	return nil
}

// writeInvite writes a new invite. It replaces only an empty file, or an earlier invite for the same role.
func (k *Key) writeInvite(path string, r Role, urls []string) error {
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > 0) {
		old, err := ReadInvite(path)
		if err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s exists, and is not an invite; name another file", path)
		}
		if old.Role != r {
			return fmt.Errorf("%s is the invite of a %s, and a %s's must not take its place; name another file", path, old.Role, r)
		}
	}
	allowed := jwt.Permissions{Pub: allow(joinSubject(r)), Sub: allow(joinInbox(r) + ".>")}
	return writeSecret(path, Invite{format, r, urls, k.serverIdentity, k.newUser(allowed)}, os.Rename)
}

// readSecret decodes and checks a key or an invite, which a person may have edited. Its errors quote no secret from the file.
func readSecret(path string, v interface{ check() error }) error {
	data, err := text.ReadFile(path, 1<<20)
	if err != nil {
		return err
	}
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	var head struct{ Format int }
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &head)); ok {
		return fmt.Errorf("line %d is not valid JSON", lineAt(syntax.Offset))
	}
	if head.Format > format {
		return version.NewerFormat("it", head.Format, format)
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := d.Decode(v); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("line %d has a value of the wrong type", lineAt(wrong.Offset))
		}
		return fmt.Errorf("it has an %.60s", strings.TrimPrefix(err.Error(), "json: ")) // the remaining case is an unknown field
	}
	return v.check()
}

// writeSecret writes v to path as JSON that only its owner can read. place is [os.Rename] to replace a file, or [os.Link] to keep it.
func writeSecret(path string, v any, place func(from, to string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".cavesson-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintf(file, "%s\n", must(json.MarshalIndent(v, "", "  ")))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return place(file.Name(), path)
}
