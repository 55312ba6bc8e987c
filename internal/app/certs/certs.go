// Package certs makes TLS settings from PEM files. A certificate and its key are read
// again when they change, so that renewing them needs no restart.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// Files names one side's certificate and key, and the authorities that it trusts
// for the other side. Any may be empty.
type Files struct{ Cert, Key, CA string }

// Server gives nil if no file is named. With a CA, every client needs a certificate.
func (f Files) Server() (*tls.Config, error) {
	if f == (Files{}) {
		return nil, nil
	}
	own, err := loadPair(f)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own.current(), nil }}
	if f.CA != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs, err = loadPool(f.CA)
	}
	return config, err
}

// Client trusts the system's authorities unless a CA is named.
func (f Files) Client() (config *tls.Config, err error) {
	config = &tls.Config{}
	if f.Cert != "" || f.Key != "" {
		own, err := loadPair(f)
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own.current(), nil }
	}
	if f.CA != "" {
		config.RootCAs, err = loadPool(f.CA)
	}
	return config, err
}

func loadPool(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	return pool, nil
}

// pair is a certificate with its key.
type pair struct {
	files Files

	mu       sync.Mutex
	loaded   *tls.Certificate
	modified [2]time.Time
}

func loadPair(files Files) (*pair, error) {
	if files.Cert == "" || files.Key == "" {
		return nil, errors.New("give both a certificate and its key")
	}
	p := &pair{files: files}
	return p, p.reload()
}

// current keeps the last good pair while only one of the files has been replaced.
func (p *pair) current() *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.reload()
	return p.loaded
}

func (p *pair) reload() error {
	var modified [2]time.Time
	for i, file := range []string{p.files.Cert, p.files.Key} {
		info, err := os.Stat(file)
		if err != nil {
			return err
		}
		modified[i] = info.ModTime()
	}
	if modified == p.modified {
		return nil
	}
	loaded, err := tls.LoadX509KeyPair(p.files.Cert, p.files.Key)
	if err == nil {
		p.loaded = &loaded
		p.modified = modified
	}
	return err
}
