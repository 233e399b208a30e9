package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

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
