package cluster

import (
	"bytes"
	"cmp"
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
	format = 1
	// serverName stands in the certificate that we make, so that it holds at any address.
	serverName = "cavesson"
)

// A Key is a coordinator's secret. Whoever has it can issue credentials, and read the oracles.
type Key struct {
	Format int `json:"format"`
	// SigningKey is the seed of a NATS account, or of one of the signing keys of Account.
	SigningKey string `json:"signing_key"`
	Account    string `json:"account,omitempty"`
	trust

	// These are only for a server that we set up.
	OperatorKey string `json:"operator_key,omitempty"`
	TLSKey      string `json:"tls_key,omitempty"`

	signer nkeys.KeyPair
}

// trust says which server to believe. The zero value takes the system's authorities, and the name in the URL.
type trust struct {
	CA         string `json:"ca,omitempty"`
	ServerName string `json:"server_name,omitempty"`
}

// DefaultKeyFile is outside every run's folder, which people share.
func DefaultKeyFile() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("finding a place for the cluster's key: %w; name a file with --cluster-key", err)
	}
	return filepath.Join(dir, "cavesson", "cluster.key"), nil
}

// LoadKey reads a key, which it first makes if there is none and create is set.
func LoadKey(path string, create bool) (*Key, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && !create {
		return nil, fmt.Errorf("there is no key at %s; `cavesson cluster init` makes one with a server's configuration, and --cluster-key names another", path)
	} else if errors.Is(err, fs.ErrNotExist) {
		if err := writeSecret(path, newKey(), os.Link); err != nil && !errors.Is(err, fs.ErrExist) { // another process was first
			return nil, fmt.Errorf("making the cluster's key: %w; name another file with --cluster-key", err)
		}
	}
	k := new(Key)
	if err := readSecret(path, k); err != nil {
		return nil, fmt.Errorf("%s is not a cluster's key: %w; see docs/cluster.md", path, err)
	}
	return k, nil
}

func (k *Key) check() (err error) {
	if k.signer, err = nkeys.FromSeed([]byte(k.SigningKey)); err != nil || nkeys.CompatibleKeyPair(k.signer, nkeys.PrefixByteAccount) != nil {
		return errors.New(`"signing_key" must be the whole seed of an account's key, which starts with SA`)
	} else if k.Account != "" && !nkeys.IsValidPublicAccountKey(k.Account) {
		return errors.New(`"account" must be the account's whole public key, which starts with A`)
	}
	return k.secure()(new(nats.Options))
}

// sure is for making keys and signing, which fail only if the system has no randomness.
func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey() *Key {
	private := sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0), // it is pinned, and a worker's clock may be anywhere
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	armour := func(kind string, data []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
	}
	return &Key{
		Format: format, SigningKey: string(sure(sure(nkeys.CreateAccount()).Seed())), OperatorKey: string(sure(sure(nkeys.CreateOperator()).Seed())),
		trust:  trust{armour("CERTIFICATE", sure(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))), serverName},
		TLSKey: armour("PRIVATE KEY", sure(x509.MarshalPKCS8PrivateKey(private))),
	}
}

// readSecret never quotes a value.
func readSecret(path string, v interface{ check() error }) error {
	data, err := text.ReadFile(path, 1<<20)
	if err != nil {
		return err
	}
	var head struct{ Format int }
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &head)); ok {
		return fmt.Errorf("line %d is not valid JSON", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	} else if head.Format > format {
		return version.NewerFormat("it", head.Format, format)
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	err = d.Decode(v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d has a value of the wrong type", 1+bytes.Count(data[:wrong.Offset], []byte("\n")))
	} else if err != nil {
		return fmt.Errorf("it has an %.60s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return v.check()
}

// writeSecret has place put a whole file, which only its owner can read, at path.
func writeSecret(path string, v any, place func(from, to string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".cavesson-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	e := json.NewEncoder(file)
	e.SetIndent("", "  ")
	if err := errors.Join(e.Encode(v), file.Sync(), file.Close()); err != nil {
		return err
	}
	return place(file.Name(), path)
}

// A credential is a NATS user: its permissions, signed, and its secret.
type credential struct {
	JWT  string `json:"jwt"`
	Seed string `json:"seed"`
}

// An Invite lets any number of machines ask a coordinator for credentials of their own, and allows nothing else.
type Invite struct {
	Format int      `json:"format"`
	Role   Role     `json:"role"`
	URLs   []string `json:"urls"`
	trust
	credential
}

// ReadInvite reads the file that a coordinator wrote.
func ReadInvite(path string) (*Invite, error) {
	in := new(Invite)
	if err := readSecret(path, in); err != nil {
		return nil, fmt.Errorf("%s is not an invite: %w; copy the file that the coordinator's --invite names", path, err)
	}
	return in, nil
}

func (in *Invite) check() error {
	if !slices.Contains(roles, in.Role) || len(in.URLs) == 0 || in.JWT == "" {
		return errors.New("it lacks a role, an address or a credential")
	} else if _, err := nkeys.FromSeed([]byte(in.Seed)); err != nil {
		return errors.New(`its "seed" is damaged`)
	}
	return cmp.Or(checkURLs(in.URLs), in.secure()(new(nats.Options)))
}

// checkURLs finds what a worker would otherwise wait at for ever.
func checkURLs(urls []string) error {
	for _, text := range urls {
		whole := strings.TrimSpace(text)
		if !strings.Contains(whole, "://") {
			whole = "tls://" + whole
		}
		if u, err := url.Parse(whole); err != nil || u.Hostname() == "" || !slices.Contains([]string{"tls", "nats", "wss"}, u.Scheme) {
			return fmt.Errorf("%q is not an address like tls://HOST:4222", text)
		}
	}
	return nil
}

// writeInvite replaces only an earlier invite.
func (k *Key) writeInvite(path string, r Role, urls []string) error {
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > 0) {
		if old, err := ReadInvite(path); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s exists, and is not an invite; name another file", path)
		} else if old.Role != r {
			return fmt.Errorf("%s is the invite of a %s, and a %s's must not take its place; name another file", path, old.Role, r)
		}
	}
	allowed := jwt.Permissions{Pub: allow(joinSubject(r)), Sub: allow(joinInbox(r) + ".>")}
	return writeSecret(path, Invite{format, r, urls, k.trust, k.newUser(allowed)}, os.Rename)
}

func allow(subjects ...string) jwt.Permission { return jwt.Permission{Allow: subjects} }

// permissions are all that a worker may do. It can take tickets, read its role's object store, and talk in its own name.
func permissions(r Role, worker string) jwt.Permissions {
	store := streamOf(r)
	publish := []string{
		beatSubject(r, worker), ticketSubject("*", r, worker),
		"$JS.API.STREAM.INFO." + store, "$JS.API.DIRECT.GET." + store, "$JS.API.DIRECT.GET." + store + ".>",
	}
	for _, consumer := range []string{queue + "." + string(r), queue + "." + worker} {
		publish = append(publish, "$JS.API.CONSUMER.INFO."+consumer, "$JS.API.CONSUMER.MSG.NEXT."+consumer,
			"$JS.ACK."+consumer+".>", "$JS.ACK.*.*."+consumer+".>") // the second is with a domain and an account
	}
	return jwt.Permissions{Pub: allow(publish...), Sub: allow(inboxOf(worker)+".>", dropSubject(worker), callSubject)}
}

func (k *Key) issue(user string, allowed jwt.Permissions) string {
	claims := jwt.NewUserClaims(user)
	claims.IssuerAccount, claims.Permissions = k.Account, allowed
	if len(allowed.Sub.Allow) > 0 {
		claims.Subs = 64
	}
	return sure(claims.Encode(k.signer))
}

func (k *Key) newUser(allowed jwt.Permissions) credential {
	user := sure(nkeys.CreateUser())
	return credential{k.issue(sure(user.PublicKey()), allowed), string(sure(user.Seed()))}
}

// connect returns a connection that never gives up on its server. While that is away, sending fails at once.
func connect(urls []string, as credential, more ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(strings.Join(urls, ","), append([]nats.Option{
		nats.UserJWTAndSeed(as.JWT, as.Seed), nats.Name("cavesson"), nats.DontRandomize(), nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectJitter(0, 500*time.Millisecond), nats.ReconnectBufSize(-1),
		nats.PingInterval(5 * time.Second), nats.MaxPingsOutstanding(4), nats.FlusherTimeout(20 * time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // whoever waits for an answer asks again
	}, more...)...)
}

// secure refuses a server that has no TLS.
func (t trust) secure() nats.Option {
	return func(o *nats.Options) error {
		o.Secure, o.TLSConfig = true, &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
		if t.CA != "" {
			if o.TLSConfig.RootCAs = x509.NewCertPool(); !o.TLSConfig.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
				return errors.New(`"ca" holds no certificate in PEM form`)
			}
		}
		return nil
	}
}
