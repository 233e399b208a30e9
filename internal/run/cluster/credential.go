package cluster

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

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
