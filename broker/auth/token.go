package auth

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// tokenChecker checks one listener's bearer tokens.
type tokenChecker struct {
	config settings.Tokens
	parser *jwt.Parser
	keys   *keySource
}

func newTokenChecker(config settings.Tokens, logger *slog.Logger) *tokenChecker {
	// Only signatures that take a private key: anybody could make "none", or an HMAC of the public key.
	methods := []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
	return &tokenChecker{config: config, keys: newKeySource(config, logger), parser: jwt.NewParser(
		jwt.WithValidMethods(methods), jwt.WithExpirationRequired(), jwt.WithLeeway(config.ClockSkew),
		jwt.WithAudience(config.Audiences...), jwt.WithIssuer(config.Issuer))}
}

func (c *tokenChecker) check(ctx context.Context, token string) (Session, error) {
	asked, keys := time.Now(), c.keys.current.Load()
	claims, err := c.verify(token, keys)
	if errors.Is(err, jwkset.ErrKeyNotFound) {
		if keys, err = c.keys.readAfter(ctx, asked); err != nil {
			return Session{}, err
		}
		claims, err = c.verify(token, keys)
	}
	if err != nil {
		return Session{}, &Refusal{Reason: tokenFault(err)}
	}
	name, _ := claims[c.config.SubjectClaim].(string)
	if model.CheckUserName(name) != nil {
		return Session{}, &Refusal{Reason: "the token has no usable name in its " + c.config.SubjectClaim + " claim"}
	}
	expiry, err := claims.GetExpirationTime()
	if err != nil {
		return Session{}, &Refusal{Reason: tokenFault(err)}
	}
	session := Session{Principal: User(name), Expires: expiry.Time, Standing: context.Background()}
	if !session.Valid(time.Now()) { // it was let in on the doubt about the clocks, and lasts as long as that
		session.Expires = session.Expires.Add(c.config.ClockSkew)
	}
	return session, nil
}

// verify keeps nothing of a token that fails: decoded, a stranger's claims can take fifty times their size.
func (c *tokenChecker) verify(token string, keys *keySet) (jwt.MapClaims, error) {
	claims := jwt.MapClaims{}
	if _, err := c.parser.ParseWithClaims(token, claims, keys.find); err != nil {
		return nil, err
	}
	return claims, nil
}

// tokenFault stands in for the library's errors, which may quote the token.
func tokenFault(err error) string {
	for _, fault := range []struct {
		err    error
		reason string
	}{
		{jwt.ErrTokenUnverifiable, "the token is signed by no key of the key set"},
		{jwt.ErrTokenSignatureInvalid, "the token is unsigned, or its signature is wrong or of a kind that is not allowed"},
		{jwt.ErrTokenExpired, "the token has expired"},
		{jwt.ErrTokenNotValidYet, "the token is not valid yet"},
		{jwt.ErrTokenInvalidAudience, "the token is for another audience"},
		{jwt.ErrTokenInvalidIssuer, "the token is from another issuer"},
		{jwt.ErrTokenRequiredClaimMissing, "the token lacks its expiry, audience or issuer"},
	} {
		if errors.Is(err, fault.err) {
			return fault.reason
		}
	}
	return "the token is malformed"
}
