package transport

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/youmark/pkcs8"
)

// TLS names the certificates for a backend. Each may be a file or PEM text.
type TLS struct {
	// CAFile may be a folder. It replaces the system's authorities.
	CAFile, CA string
	// CertFile may hold the key too.
	CertFile, Cert string
	KeyFile, Key   string
	KeyPassword    string
	SkipVerify     bool
}

// Config reads the files. It reads the client's certificate again for each
// connection, since those are often renewed in place.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.SkipVerify, MinVersion: tls.VersionTLS12}
	if t.CAFile != "" || t.CA != "" {
		var err error
		if config.RootCAs, err = t.authorities(); err != nil {
			return nil, fmt.Errorf("read the CA certificates: %w", err)
		}
	}
	if t.CertFile+t.Cert+t.KeyFile+t.Key != "" {
		if _, err := t.certificate(); err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.certificate() }
	}
	return config, nil
}

func (t TLS) authorities() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if entries, err := os.ReadDir(t.CAFile); err == nil {
		for _, entry := range entries {
			text, _ := os.ReadFile(filepath.Join(t.CAFile, entry.Name())) // Such a folder holds other things too.
			pool.AppendCertsFromPEM(text)
		}
	} else {
		text, err := readPEM(t.CAFile, t.CA)
		if err != nil {
			return nil, err
		}
		pool.AppendCertsFromPEM(text)
	}
	if pool.Equal(x509.NewCertPool()) {
		return nil, fmt.Errorf("no PEM certificate in %q", t.CAFile)
	}
	return pool, nil
}

func (t TLS) certificate() (*tls.Certificate, error) {
	if t.CertFile+t.Cert == "" {
		return nil, errors.New("a key is set, but no certificate")
	}
	cert, err := readPEM(t.CertFile, t.Cert)
	key := cert
	if err == nil && t.KeyFile+t.Key != "" {
		key, err = readPEM(t.KeyFile, t.Key)
	}
	if err == nil && t.KeyPassword != "" {
		key, err = decryptKey(key, t.KeyPassword)
	}
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}

func readPEM(path, text string) ([]byte, error) {
	if path == "" {
		return []byte(text), nil
	}
	return os.ReadFile(path)
}

func decryptKey(text []byte, password string) ([]byte, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Headers["DEK-Info"] != "" {
			return nil, errors.New("the key has OpenSSL's old encryption: convert it with 'openssl pkcs8 -topk8'")
		}
		if block.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		if err != nil {
			return nil, err
		}
		plain, err := x509.MarshalPKCS8PrivateKey(key)
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: plain}), err
	}
	return text, nil
}
