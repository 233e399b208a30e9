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
	"runtime"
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

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/version"
)

// DefaultTimeout is the default of [Config.Timeout].
const DefaultTimeout = 30 * time.Second

// Config sets up a coordinator.
type Config struct {
	Key *Key
	// Listen, unless empty, is the address on which the coordinator starts a NATS server of its own.
	Listen string
	// URLs are where workers connect. If Listen is empty, the coordinator connects there too.
	URLs []string
	// Invites maps each role to the file to write for its workers to join with. Without RoleGrader, the coordinator runs the tests.
	Invites map[Role]string
	// Timeout is how long a worker may be silent before its jobs go to others.
	Timeout time.Duration
	// Note, if set, is called from any goroutine with a line for the operator. It may quote a worker, with control characters escaped.
	Note func(line string)

	version string // overrides Cavesson's version, in tests
}

// A Coordinator gives jobs to the workers that have joined it. It is a [trial.Executor].
type Coordinator struct {
	Config
	scratch *files.Scratch
	server  *server.Server // nil unless Listen is set
	conn    *nats.Conn
	js      jetstream.JetStream
	uploads singleflight.Group
	exports chan struct{} // a semaphore for [dispatch.stageSource], which may take much memory

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	mu            sync.Mutex
	members       map[string]*member // by public key
	notedRefusals map[string]bool
	queueLost     chan struct{} // closed and replaced whenever the server may have lost the queue's contents
}

// Open starts a NATS server if Listen is set, connects, and writes the files with which workers join. The caller closes the result.
func Open(ctx context.Context, config Config) (*Coordinator, error) {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.version = cmp.Or(config.version, version.String())
	if err := checkURLs(config.URLs); err != nil {
		return nil, fmt.Errorf("--nats: %w", err)
	}
	scratch, err := files.NewScratch()
	if err != nil {
		return nil, err
	}
	c := &Coordinator{
		Config: config, scratch: scratch, exports: make(chan struct{}, runtime.GOMAXPROCS(0)),
		members: map[string]*member{}, notedRefusals: map[string]bool{}, queueLost: make(chan struct{}),
	}
	c.ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.background.Go(c.pingWorkers)
	return c, nil
}

func (c *Coordinator) start(ctx context.Context) (err error) {
	urls, transport := c.URLs, c.Key.requireTLS
	if c.Listen != "" {
		if c.server, err = c.Key.startServer(c.Listen, c.scratch.Path()); err != nil {
			return err
		}
		urls, transport = nil, nats.InProcessServer(c.server)
		if len(c.URLs) == 0 {
			c.URLs = urlsOf(c.server.Addr().(*net.TCPAddr))
		}
	}
	c.conn, err = c.Key.newUser(jwt.Permissions{}).connect(urls, transport, nats.ReconnectHandler(c.onReconnect))
	if err != nil {
		return fmt.Errorf("connecting to %s: %w; %s", strings.Join(c.URLs, ", "), err, connectionAdvice(err))
	}
	c.js = must(jetstream.New(c.conn)) // it fails only on a bad option
	if err := c.makeStreams(ctx); err != nil {
		return fmt.Errorf("setting up JetStream: %w; turn it on for the server and the account", err)
	}
	for r, file := range c.Invites {
		if err := c.invite(r, file); err != nil {
			return err
		}
	}
	return nil
}

func connectionAdvice(err error) string {
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return `the key's "ca" must hold the server's authority, and its "server_name" the certificate's name if the URL has another`
	case errors.Is(err, nats.ErrAuthorization):
		return "the server must know the account of --cluster-key"
	}
	return "start the server, with TLS, or correct --nats"
}

// invite subscribes to the joins and heartbeats of a role's workers, and then writes the file with which they connect. In that
// order, a failure to subscribe leaves an earlier file in place.
func (c *Coordinator) invite(r Role, file string) error {
	if _, err := c.conn.QueueSubscribe(joinSubject(r), "coordinators", func(m *nats.Msg) { c.onJoin(r, m) }); err != nil {
		return err
	}
	if _, err := c.conn.Subscribe(heartbeatSubject(r, "*"), func(m *nats.Msg) { c.onHeartbeat(r, m) }); err != nil {
		return err
	}
	if err := c.conn.Flush(); err != nil {
		return err
	}
	return c.Key.writeInvite(file, r, c.URLs)
}

// makeStreams creates the queue and the object stores. It leaves any that exist as they are, so that an operator can add replicas.
func (c *Coordinator) makeStreams(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: queueStream, Subjects: []string{queueSubject("*")}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
		MaxAge: queueMaxAge, MaxMsgSize: 128, MaxMsgs: 1_000_000,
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

// makeConsumer creates a consumer of the queue. Unless maxIdle is zero, the server deletes it after that long without use.
func (c *Coordinator) makeConsumer(ctx context.Context, name string, maxIdle time.Duration) error {
	_, err := c.js.CreateOrUpdateConsumer(ctx, queueStream, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: queueSubject(name), AckPolicy: jetstream.AckExplicitPolicy, InactiveThreshold: maxIdle,
		AckWait: 5 * time.Second, MaxAckPending: -1, MaxWaiting: 100_000, // a worker acknowledges a job as soon as it has claimed it
	})
	return err
}

// onReconnect recreates the streams and consumers, and has the jobs enqueued again, since a restarted server has lost them.
func (c *Coordinator) onReconnect(*nats.Conn) {
	for c.makeStreams(c.ctx) != nil {
		if !sleep(c.ctx, time.Second) {
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		m.consumerMade = time.Time{}
	}
	close(c.queueLost)
	c.queueLost = make(chan struct{})
}

// Grades implements [trial.Executor].
func (c *Coordinator) Grades() bool { return c.Invites[RoleGrader] != "" }

// Close disconnects, and stops the coordinator's own server. The workers keep running, and wait for the next coordinator.
func (c *Coordinator) Close() error {
	c.stop()
	c.background.Wait()
	if c.conn != nil {
		_ = c.conn.FlushTimeout(2 * time.Second) // deliver the pending messages that tell workers to cancel their jobs
		c.conn.Close()
	}
	if c.server != nil {
		c.server.Shutdown()
		c.server.WaitForShutdown()
	}
	return c.scratch.Close()
}

// sleep waits for d and returns true, or returns false as soon as ctx ends.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

var errForeignKey = errors.New("the cluster's key is for a server of your own; give its URL with --nats, and leave out --listen")

// accountsConfig returns the part of a NATS server's configuration that admits only users with a credential issued by k.
func (k *Key) accountsConfig() (string, error) {
	operator, err := nkeys.FromSeed([]byte(k.OperatorKey))
	if err != nil {
		return "", errForeignKey
	}
	system := jwt.NewAccountClaims(must(must(nkeys.CreateAccount()).PublicKey())) // JetStream needs a system account; its key is discarded
	ours := jwt.NewAccountClaims(must(k.signer.PublicKey()))
	ours.Name = "cavesson"
	ours.Limits.JetStreamLimits = jwt.JetStreamLimits{
		MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit,
	}
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {\n  %[2]s: %q\n  %s: %q\n}\nmax_control_line: 8192\n",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		system.Subject, must(system.Encode(operator)), ours.Subject, must(ours.Encode(operator))), nil
}

// WriteServerConfig creates the folder dir, with all that a stand-alone nats-server needs. It returns the configuration file's path.
func (k *Key) WriteServerConfig(dir string) (file string, err error) {
	accounts, err := k.accountsConfig()
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", fmt.Errorf("%w; name a new folder", err)
	}
	const head = "# Start nats-server in this folder.\nport: 4222\njetstream: {store_dir: \"store\"}\ntls: {cert_file: \"cert.pem\", key_file: \"key.pem\"}\n"
	for name, text := range map[string]string{"nats.conf": head + accounts, "cert.pem": k.CA, "key.pem": k.TLSKey} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, "nats.conf"), nil
}

// startServer starts a NATS server in this process, with its files in dir.
func (k *Key) startServer(listen, dir string) (*server.Server, error) {
	accounts, err := k.accountsConfig()
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(k.CA), []byte(k.TLSKey))
	if err != nil {
		return nil, errForeignKey
	}
	// The server would report an unusable address only in its log, so try the address first.
	l, err := net.Listen("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; write HOST:PORT or :PORT, with a port that is free", err)
	}
	at := l.Addr().(*net.TCPAddr)
	l.Close()
	if strings.HasSuffix(listen, ":0") { // another program may take the port that was just tried, so let the server pick its own
		at.Port = server.RANDOM_PORT
	}
	o := &server.Options{
		Host: at.IP.String(), Port: at.Port, JetStream: true, StoreDir: dir, NoSigs: true, NoLog: true, AuthTimeout: 20,
		TLS: true, TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{certificate}}, TLSTimeout: 10,
	}
	if err := o.ProcessConfigString(accounts); err != nil {
		return nil, err
	}
	s, err := server.NewServer(o)
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.ReadyForConnections(30 * time.Second) {
		s.Shutdown()
		return nil, fmt.Errorf("the server did not start on %s; try another --listen", listen)
	}
	return s, nil
}

// urlsOf lists the URLs at which workers may reach a listener. A worker tries each, and the certificate rules out a wrong server.
func urlsOf(at *net.TCPAddr) (urls []string) {
	urlOf := func(ip net.IP) string { return "tls://" + net.JoinHostPort(ip.String(), strconv.Itoa(at.Port)) }
	if !at.IP.IsUnspecified() {
		return []string{urlOf(at.IP)}
	}
	addresses, _ := net.InterfaceAddrs() // on failure, only loopback is listed
	for _, a := range addresses {
		if network, ok := a.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			urls = append(urls, urlOf(network.IP))
		}
	}
	return append(urls, urlOf(net.IPv4(127, 0, 0, 1)))
}
