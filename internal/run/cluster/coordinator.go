package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"golang.org/x/sync/singleflight"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/version"
)

// DefaultTimeout is that of [Config].
const DefaultTimeout = 30 * time.Second

// Config sets up a coordinator.
type Config struct {
	Key *Key
	// Listen, unless empty, is the address of a server to start. URLs are where workers connect, and otherwise we too.
	Listen string
	URLs   []string
	// Invites are the files to write. Without one for graders, the tests stay here.
	Invites map[Role]string
	// Timeout is how long a worker may be silent before its tickets go to others.
	Timeout time.Duration
	// Note is told of workers that come and go, from any goroutine. Its lines hold their text.
	Note func(line string)

	version string // only tests set another
}

// A Coordinator hands work to whichever workers there are. It is a [trial.Executor].
type Coordinator struct {
	Config
	scratch *files.Scratch
	server  *server.Server // nil unless it is ours
	conn    *nats.Conn
	js      jetstream.JetStream
	uploads singleflight.Group
	opened  time.Time

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	members map[string]*member
	groups  map[string]*group
	told    map[string]bool // the notes that are given once
	// amiss closes when the queue may have lost tickets.
	amiss chan struct{}
}

// Open connects, and then writes the invites. The caller closes the coordinator once its work is done.
func Open(ctx context.Context, config Config) (*Coordinator, error) {
	c := &Coordinator{Config: config, opened: awake.Now(), members: map[string]*member{}, groups: map[string]*group{}, told: map[string]bool{}, amiss: make(chan struct{})}
	c.Timeout, c.version = cmp.Or(c.Timeout, DefaultTimeout), cmp.Or(c.version, version.String())
	c.ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.open(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.tasks.Go(c.watch)
	return c, nil
}

func (c *Coordinator) open(ctx context.Context) (err error) {
	if err := checkURLs(c.URLs); err != nil {
		return fmt.Errorf("--nats: %w", err)
	} else if c.scratch, err = files.NewScratch(); err != nil {
		return err
	}
	urls, how := c.URLs, c.Key.secure()
	if c.Listen != "" {
		if c.server, err = c.Key.serve(c.Listen, c.scratch.Path()); err != nil {
			return err
		}
		if urls, how = nil, nats.InProcessServer(c.server); len(c.URLs) == 0 {
			c.URLs = urlsOf(c.server.Addr().(*net.TCPAddr))
		}
	}
	if c.conn, err = connect(urls, c.Key.newUser(jwt.Permissions{}), how, nats.ReconnectHandler(func(*nats.Conn) { c.mend() })); err != nil {
		return fmt.Errorf("connecting to %s: %w; %s", strings.Join(c.URLs, ", "), err, remedy(err))
	}
	if c.js, err = jetstream.New(c.conn); err == nil {
		err = c.makeStreams(ctx)
	}
	if err != nil {
		return fmt.Errorf("setting up JetStream: %w; turn it on for the server and the account", err)
	}
	for r, file := range c.Invites {
		if err := c.invite(r, file); err != nil {
			return err
		}
	}
	return nil
}

// invite replaces the file only once workers that use it can be heard.
func (c *Coordinator) invite(r Role, file string) error {
	if _, err := c.conn.QueueSubscribe(joinSubject(r), "coordinators", func(m *nats.Msg) { c.admit(r, m) }); err != nil {
		return err
	}
	if _, err := c.conn.Subscribe(beatSubject(r, "*"), func(m *nats.Msg) { c.hear(r, m) }); err != nil {
		return err
	}
	if err := c.conn.Flush(); err != nil {
		return err
	}
	return c.Key.writeInvite(file, r, c.URLs)
}

func remedy(unconnected error) string {
	switch {
	case errors.As(unconnected, new(*tls.CertificateVerificationError)):
		return `the key's "ca" must hold the server's authority, and its "server_name" the certificate's name if the URL has another`
	case errors.Is(unconnected, nats.ErrAuthorization):
		return "the server must know the account of --cluster-key"
	}
	return "start the server, with TLS, or correct --nats"
}

// makeStreams leaves any that exist as they are, so that an operator can give them replicas.
func (c *Coordinator) makeStreams(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: queue, Subjects: []string{queueSubject("*")}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
		MaxAge: ticketLife, MaxMsgSize: 128, MaxMsgs: 1_000_000,
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return err
	}
	for r := range c.Invites {
		if _, err = c.js.ObjectStore(ctx, bucketOf(r)); errors.Is(err, jetstream.ErrBucketNotFound) {
			_, err = c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucketOf(r), TTL: 24 * time.Hour})
		}
		if err != nil {
			return err
		}
		if err := c.makeConsumer(ctx, string(r), 0); err != nil {
			return err
		}
	}
	return nil
}

func (c *Coordinator) makeConsumer(ctx context.Context, name string, idle time.Duration) error {
	_, err := c.js.CreateOrUpdateConsumer(ctx, queue, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: queueSubject(name), AckPolicy: jetstream.AckExplicitPolicy, InactiveThreshold: idle,
		AckWait: 5 * time.Second, MaxAckPending: -1, MaxWaiting: 100_000, // a ticket is acknowledged once it is claimed
	})
	return err
}

// mend follows a server's absence, which its queue may not have outlived.
func (c *Coordinator) mend() {
	for c.makeStreams(c.ctx) != nil {
		if !sleep(c.ctx, time.Second) {
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		m.served = time.Time{}
	}
	close(c.amiss)
	c.amiss = make(chan struct{})
}

// Grades implements [trial.Executor].
func (c *Coordinator) Grades() bool { return c.Invites[Grader] != "" }

// Close leaves the workers waiting for the next coordinator.
func (c *Coordinator) Close() error {
	c.stop()
	c.tasks.Wait()
	if c.conn != nil {
		_ = c.conn.FlushTimeout(2 * time.Second) // so that workers hear what they are to drop
		c.conn.Close()
	}
	if c.server != nil {
		c.server.Shutdown()
		c.server.WaitForShutdown()
	}
	if c.scratch == nil {
		return nil
	}
	return c.scratch.Close()
}

// sleep reports whether ctx outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

var errForeignKey = errors.New("the cluster's key is for a server of your own; give its URL with --nats, and leave out --listen")

// accounts returns a server's settings that admit only those whom k has issued a credential.
func (k *Key) accounts() (string, error) {
	operator, err := nkeys.FromSeed([]byte(k.OperatorKey))
	if err != nil {
		return "", errForeignKey
	}
	// JetStream needs a system account. Nobody has its key.
	system, ours := jwt.NewAccountClaims(sure(sure(nkeys.CreateAccount()).PublicKey())), jwt.NewAccountClaims(sure(k.signer.PublicKey()))
	ours.Name, ours.Limits.JetStreamLimits = "cavesson", jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {\n  %[2]s: %q\n  %s: %q\n}\nmax_control_line: 8192\n",
		sure(jwt.NewOperatorClaims(sure(operator.PublicKey())).Encode(operator)), system.Subject, sure(system.Encode(operator)), ours.Subject, sure(ours.Encode(operator))), nil
}

// WriteServerConfig fills dir, a new folder, with what a stand-alone nats-server needs. It returns the file to start that with.
func (k *Key) WriteServerConfig(dir string) (file string, err error) {
	accounts, err := k.accounts()
	if err != nil {
		return "", err
	} else if err := os.Mkdir(dir, 0o700); err != nil {
		return "", fmt.Errorf("%w; name a new folder", err)
	}
	const own = "# Start nats-server in this folder.\nport: 4222\njetstream: {store_dir: \"store\"}\ntls: {cert_file: \"cert.pem\", key_file: \"key.pem\"}\n"
	for name, text := range map[string]string{"nats.conf": own + accounts, "cert.pem": k.CA, "key.pem": k.TLSKey} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, "nats.conf"), nil
}

// serve starts a server in this process, with its files in dir.
func (k *Key) serve(listen, dir string) (*server.Server, error) {
	o := &server.Options{}
	accounts, err := k.accounts()
	if err == nil {
		err = o.ProcessConfigString(accounts)
	}
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(k.CA), []byte(k.TLSKey))
	if err != nil {
		return nil, errForeignKey
	} else if o.Host, o.Port, err = freeAddress(listen); err != nil {
		return nil, fmt.Errorf("--listen: %w; write HOST:PORT or :PORT, with a port that is free", err)
	}
	o.TLS, o.TLSConfig, o.TLSTimeout = true, &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{certificate}}, 10
	o.JetStream, o.StoreDir, o.NoSigs, o.NoLog, o.AuthTimeout = true, dir, true, true, 20
	s, err := server.NewServer(o)
	if err != nil {
		return nil, err
	}
	if s.Start(); !s.ReadyForConnections(30 * time.Second) {
		s.Shutdown()
		return nil, fmt.Errorf("the server did not start on %s; try another --listen", listen)
	}
	return s, nil
}

// freeAddress tries an address first, since the server tells of a failure only in its log.
func freeAddress(listen string) (host string, port int, err error) {
	l, err := net.Listen("tcp", listen)
	if err != nil {
		return "", 0, err
	}
	at := l.Addr().(*net.TCPAddr)
	return at.IP.String(), at.Port, l.Close()
}

// urlsOf lists where others may reach a listener. A worker tries each, and believes only the one with our certificate.
func urlsOf(at *net.TCPAddr) (urls []string) {
	hosts := []string{at.IP.String()}
	if at.IP.IsUnspecified() {
		addresses, _ := net.InterfaceAddrs() // loopback is then all that we know of
		hosts = nil
		for _, a := range addresses {
			if network, ok := a.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
				hosts = append(hosts, network.IP.String())
			}
		}
		hosts = append(hosts, "127.0.0.1")
	}
	for _, host := range hosts {
		urls = append(urls, "tls://"+net.JoinHostPort(host, strconv.Itoa(at.Port)))
	}
	return urls
}
