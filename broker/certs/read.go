// Package certs reads certificates from PEM files, follows changes to them, and makes the TLS configurations of a
// node's ports.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"varve/metadata/settings"
)

// Files are PEM. Any may be empty.
type Files struct {
	// Certificate holds a chain, and its key too if Key is empty.
	Certificate, Key string
	Authorities      string
}

// Material is what some [Files] held at one time.
type Material struct {
	// Pair and Roots are nil without their file.
	Pair  *tls.Certificate
	Roots *x509.CertPool

	chain []*x509.Certificate
	// pairPEM and rootsPEM are clean copies.
	pairPEM, rootsPEM []byte
}

// contents are the bytes of the files, in the order of their fields.
type contents [3]string

// Read returns an error that names the file and what is wrong with it, and never quotes it.
func Read(files Files) (*Material, error) {
	content, err := files.read()
	if err != nil {
		return nil, err
	}
	return files.parse(content)
}

func (f Files) read() (content contents, err error) {
	for i, path := range []string{f.Certificate, f.Key, f.Authorities} {
		if path != "" && err == nil {
			content[i], err = readText(path)
		}
	}
	return content, err
}

// readText returns a small file without any byte-order mark.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d bytes", path, maxFileBytes)
	}
	return strings.ReplaceAll(string(content), "\ufeff", ""), err
}

func (f Files) parse(content contents) (m *Material, err error) {
	m = &Material{}
	if f.Certificate != "" {
		if err := m.parsePair(f, content); err != nil {
			return nil, err
		}
	}
	if f.Authorities != "" {
		found, err := decode(f.Authorities, content[2])
		if err != nil {
			return nil, err
		}
		if len(found.certificates) == 0 {
			return nil, fmt.Errorf("%s holds no certificate", f.Authorities)
		}
		m.Roots, m.rootsPEM = pool(found.certificates), found.certificatesPEM
	}
	return m, nil
}

func (m *Material) parsePair(f Files, content contents) error {
	found, err := decode(f.Certificate, content[0])
	if err != nil {
		return err
	}
	keyFile, keyPEM := f.Certificate, found.keyPEM
	if f.Key != "" {
		apart, err := decode(f.Key, content[1])
		if err != nil {
			return err
		}
		keyFile, keyPEM = f.Key, apart.keyPEM
	}
	switch {
	case len(found.certificates) == 0:
		return fmt.Errorf("%s holds no certificate", f.Certificate)
	case keyPEM == nil:
		return fmt.Errorf("%s holds no private key; add it, or name the file that has it", keyFile)
	}
	pair, err := tls.X509KeyPair(found.certificatesPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("the key in %s does not go with the first certificate in %s: %w", keyFile, f.Certificate, err)
	}
	if now := time.Now(); now.After(pair.Leaf.NotAfter) {
		return fmt.Errorf("the certificate in %s expired at %s", f.Certificate, pair.Leaf.NotAfter.Format(time.RFC3339))
	} else if now.Before(pair.Leaf.NotBefore) {
		return fmt.Errorf("the certificate in %s is not valid until %s; check this machine's clock", f.Certificate, pair.Leaf.NotBefore.Format(time.RFC3339))
	}
	m.Pair, m.chain, m.pairPEM = &pair, found.certificates, append(keyPEM, found.certificatesPEM...)
	return nil
}

type blocks struct {
	certificates            []*x509.Certificate
	certificatesPEM, keyPEM []byte
}

// decode refuses a file of which any block is damaged, where [pem.Decode] would pass over that block.
func decode(path, content string) (found blocks, err error) {
	var rest []byte
	edges := 0
	for line := range strings.Lines(strings.ReplaceAll(content, "\r", "\n")) {
		if line = strings.TrimSpace(line); line != "" {
			rest = append(append(rest, line...), '\n')
		}
		if strings.HasPrefix(line, "-----B") || strings.HasPrefix(line, "-----E") {
			edges++
		}
	}
	if content == "" {
		return found, fmt.Errorf("%s is empty", path)
	} else if !strings.Contains(content, "-----BEGIN") {
		return found, fmt.Errorf("%s is not PEM in UTF-8; %s", path, settings.ConvertKeystore)
	}
	for ; edges > 0; edges -= 2 {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return found, fmt.Errorf("%s is cut short or damaged", path)
		}
		if err := found.add(block); err != nil {
			return found, fmt.Errorf("%s: %w", path, err)
		}
	}
	return found, nil
}

func (b *blocks) add(block *pem.Block) error {
	switch {
	case block.Type == "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		b.certificates, b.certificatesPEM = append(b.certificates, certificate), append(b.certificatesPEM, pem.EncodeToMemory(block)...)
		return err
	case block.Type == "ENCRYPTED PRIVATE KEY", block.Headers["DEK-Info"] != "":
		return errors.New("the key is encrypted; " + settings.DecryptKey)
	case strings.HasSuffix(block.Type, "PRIVATE KEY"):
		if b.keyPEM != nil {
			return errors.New("there are two private keys; keep one")
		}
		b.keyPEM = pem.EncodeToMemory(block)
	}
	return nil
}

func pool(certificates []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, certificate := range certificates {
		p.AddCert(certificate)
	}
	return p
}

// verify checks a chain as the other side of a connection showed it.
func verify(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 || roots == nil { // without roots, x509 would trust the system's
		return errors.New("no certificate was shown, or none is trusted")
	}
	if len(chain) > maxChain {
		return fmt.Errorf("the chain has %d certificates, and at most %d are allowed", len(chain), maxChain)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: pool(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}
