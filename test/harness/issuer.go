package harness

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"math/big"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// What an [Issuer]'s tokens say, unless a test says otherwise.
const (
	TokenIssuer   = "https://issuer.test"
	TokenAudience = "varve"
)

// Claims are added to a token, or replace what it would say. A nil value removes one.
type Claims = map[string]any

// Issuer is an identity provider. It signs tokens with RS256, and publishes its key set as a file and on loopback.
type Issuer struct {
	// File and URL give the key set.
	File, URL string

	key    *rsa.PrivateKey
	keyID  string
	server *http.Server
}

// StartIssuer makes an issuer whose file is in dir.
func StartIssuer(dir string) (*Issuer, error) {
	i := &Issuer{File: filepath.Join(dir, "jwks.json")}
	if err := i.Rotate(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	i.URL = "http://" + listener.Addr().String() + "/jwks.json"
	routes := http.NewServeMux()
	routes.HandleFunc("GET /jwks.json", func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-Modified-Since") // which is too coarse to see a rotation
		http.ServeFile(w, r, i.File)
	})
	i.server = &http.Server{Handler: routes, ReadHeaderTimeout: Patience}
	go func() { _ = i.server.Serve(listener) }()
	return i, nil
}

// Rotate replaces the key, in the key set too. It must not run while a token is being made.
func (i *Issuer) Rotate() (err error) {
	if i.key, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
		return err
	}
	i.keyID = rand.Text()
	number := func(n *big.Int) string { return base64.RawURLEncoding.EncodeToString(n.Bytes()) }
	set, err := json.Marshal(Claims{"keys": []Claims{{
		"kty": "RSA", "use": "sig", "alg": "RS256", "kid": i.keyID, "n": number(i.key.N), "e": number(big.NewInt(int64(i.key.E))),
	}}})
	if err != nil {
		return err
	}
	return replaceFile(i.File, set)
}

// Token is for subject, and expires after life, which may be negative. It panics if JSON cannot hold a claim.
func (i *Issuer) Token(subject string, life time.Duration, claims Claims) string {
	return i.token(jwt.SigningMethodRS256, i.key, subject, life, claims)
}

// UnsignedToken would be good if it had a signature.
func (i *Issuer) UnsignedToken(subject string) string {
	return i.token(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, subject, time.Hour, nil)
}

func (i *Issuer) token(method jwt.SigningMethod, key any, subject string, life time.Duration, claims Claims) string {
	now := time.Now()
	all := jwt.MapClaims{"iss": TokenIssuer, "aud": TokenAudience, "sub": subject, "iat": now.Add(min(0, 2*life)).Unix(), "exp": now.Add(life).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, all)
	token.Header["kid"] = i.keyID
	signed, err := token.SignedString(key)
	if err != nil {
		panic(err)
	}
	return signed
}

// Settings make a node accept the issuer's tokens beside passwords.
func (i *Issuer) Settings() Settings {
	return Settings{
		"sasl.enabled.mechanisms":            "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"sasl.oauthbearer.jwks.endpoint.url": i.URL,
		"sasl.oauthbearer.expected.issuer":   TokenIssuer,
		"sasl.oauthbearer.expected.audience": TokenAudience,
	}
}

// Close stops the server.
func (i *Issuer) Close() { _ = i.server.Close() }
