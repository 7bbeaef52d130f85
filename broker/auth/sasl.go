package auth

import (
	"context"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"strings"

	"github.com/xdg-go/scram"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// Exchange is the server's side of one SASL login. It answers the client's next message, and with the last answer
// returns the session. It must not be called again after that, or after an error.
type Exchange func(ctx context.Context, message string) (answer string, session *Session, err error)

// Begin starts a login of the client at host, by a mechanism that the listener offers.
func (a *Authenticator) Begin(listener, mechanism, host string) Exchange {
	switch mechanism {
	case settings.Plain:
		return inOneStep(func(ctx context.Context, message string) (Session, error) { return a.plain(ctx, host, message) })
	case settings.OAuthBearer:
		return inOneStep(a.tokens[listener].bearer)
	}
	return (&scramExchange{Authenticator: a, mechanism: mechanism}).step
}

func inOneStep(check func(context.Context, string) (Session, error)) Exchange {
	return func(ctx context.Context, message string) (string, *Session, error) {
		session, err := check(ctx, message)
		if err != nil {
			return "", nil, err
		}
		return "", &session, nil
	}
}

const (
	malformed     = "malformed SASL message"
	oversized     = "the name, password or SCRAM message is too long"
	impersonation = "the client asked to act as another user"
)

// plain is RFC 4616.
func (a *Authenticator) plain(ctx context.Context, host, message string) (Session, error) {
	parts := strings.SplitN(message, "\x00", 4)
	switch {
	case len(message) > maxLoginBytes:
		return Session{}, &Refusal{Reason: oversized}
	case len(parts) != 3 || parts[1] == "" || parts[2] == "":
		return Session{}, &Refusal{Reason: malformed}
	case parts[0] != "" && parts[0] != parts[1]:
		return Session{}, &Refusal{Reason: impersonation}
	}
	return a.CheckPassword(ctx, host, parts[1], parts[2])
}

// bearer is RFC 7628. Extensions are passed over. A bad token is refused at once, without the RFC's further round trip,
// for which several clients would report a protocol error in place of the refusal.
func (c *tokenChecker) bearer(ctx context.Context, message string) (Session, error) {
	header, pairs, _ := strings.Cut(message, "\x01")
	var token string
	for pair := range strings.SplitSeq(pairs, "\x01") {
		if key, value, _ := strings.Cut(pair, "="); key == "auth" {
			if scheme, rest, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
				token = strings.TrimSpace(rest)
			}
		}
	}
	actAs, ok := strings.CutPrefix(header, "n,")
	if !ok || token == "" {
		return Session{}, &Refusal{Reason: malformed}
	}
	session, err := c.check(ctx, token)
	actAs = strings.NewReplacer("=2C", ",", "=3D", "=").Replace(strings.TrimPrefix(strings.TrimSuffix(actAs, ","), "a="))
	if err == nil && actAs != "" && User(actAs) != session.Principal {
		return Session{}, &Refusal{session.Principal, impersonation}
	}
	return session, err
}

// scramExchange is RFC 5802 without channel binding, as in Kafka.
type scramExchange struct {
	*Authenticator
	mechanism    string
	conversation *scram.ServerConversation
	verifier     *model.Verifier
	wrong        *Refusal
	// first is the client's first message, and challenge the answer to it.
	first, challenge string
}

func (e *scramExchange) step(_ context.Context, message string) (string, *Session, error) {
	if len(message) > maxLoginBytes {
		return "", nil, &Refusal{Reason: oversized}
	}
	if e.conversation == nil {
		return e.open(message)
	}
	answer, err := e.conversation.Step(message)
	if right := err == nil && e.conversation.Valid(); !right {
		if answer, right = e.finishRepeatedNonce(message); !right {
			return "", nil, e.wrong
		}
	}
	session, err := e.admit(e.conversation.Username(), e.verifier, nil)
	if err != nil {
		return "", nil, err
	}
	return answer, &session, nil
}

// open drops the library's errors, which quote the client.
func (e *scramExchange) open(message string) (string, *Session, error) {
	server, err := scram.HashGeneratorFcn(hashOf(e.mechanism)).NewServer(func(name string) (scram.StoredCredentials, error) {
		e.verifier, e.wrong = lookUp(e.image(), name, e.mechanism)
		return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(e.verifier.Salt), Iters: e.verifier.Iterations},
			StoredKey: e.verifier.StoredKey, ServerKey: e.verifier.ServerKey}, nil
	})
	if err != nil {
		return "", nil, err
	}
	e.conversation, e.first = server.NewConversation(), message
	e.challenge, err = e.conversation.Step(message)
	switch actAs := e.conversation.AuthzID(); {
	case err != nil:
		return "", nil, &Refusal{Reason: malformed}
	case actAs != "" && actAs != e.conversation.Username():
		return "", nil, &Refusal{Reason: impersonation}
	case strings.Contains(message, ",tokenauth=true"):
		return "", nil, &Refusal{Reason: "there are no delegation tokens"}
	}
	return e.challenge, nil, nil
}

// finishRepeatedNonce checks the last message of librdkafka before 2.6.1, which puts its own nonce once more in front
// of the full one. Kafka takes that, and the library does not. The proof still covers the server's fresh nonce.
func (e *scramExchange) finishRepeatedNonce(message string) (answer string, right bool) {
	first := strings.SplitN(e.first, ",", 5) // flag, other user, user, nonce, extensions: the library has checked them
	header := first[0] + "," + first[1] + ","
	nonce, _, _ := strings.Cut(strings.TrimPrefix(e.challenge, "r="), ",")
	unproved := "c=" + base64.StdEncoding.EncodeToString([]byte(header)) + "," + first[3] + nonce
	encoded, ok := strings.CutPrefix(message, unproved+",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(proof) != SaltedBytes(e.mechanism) {
		return "", false
	}
	h, signed := hashOf(e.mechanism), e.first[len(header):]+","+e.challenge+","+unproved
	subtle.XORBytes(proof, proof, sign(h, e.verifier.StoredKey, signed))
	if !hmac.Equal(sum(h, proof), e.verifier.StoredKey) {
		return "", false
	}
	return "v=" + base64.StdEncoding.EncodeToString(sign(h, e.verifier.ServerKey, signed)), true
}
