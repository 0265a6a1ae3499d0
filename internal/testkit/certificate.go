package testkit

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"testing"
)

// A Certificate is self-signed for 127.0.0.1, and so is its own authority.
type Certificate struct {
	CertFile, KeyFile string
	roots             *x509.CertPool
}

// NewCertificate writes net/http's test certificate to files.
func NewCertificate(t testing.TB) Certificate {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	server.Close()
	write := func(kind string, der []byte) string {
		return WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	key := Must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))
	c := Certificate{write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", key), x509.NewCertPool()}
	c.roots.AddCert(server.Certificate())
	return c
}

// Client returns the settings of a client that trusts c.
func (c Certificate) Client() *tls.Config { return &tls.Config{RootCAs: c.roots} }
