package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// cluster has one user, alice, whose password is "secret".
type cluster struct {
	*Authenticator
	t      testing.TB
	memory *model.Memory
}

func newCluster(t testing.TB, listeners ...settings.Listener) *cluster {
	c := &cluster{t: t, memory: model.NewMemory()}
	c.Authenticator = New(listeners, c.memory.Image, slog.New(slog.DiscardHandler))
	t.Cleanup(c.Close)
	c.commit(SeedAdmin(c.memory.Image(), "alice", "secret"))
	return c
}

func (c *cluster) commit(txn model.Txn, err error) {
	require.NoError(c.t, err)
	_, err = c.memory.Commit(txn)
	require.NoError(c.t, err)
}

func reason(t *testing.T, err error) string {
	t.Helper()
	var refusal *Refusal
	require.ErrorAs(t, err, &refusal)
	return refusal.Reason
}

// prove makes a client's last SCRAM message, with prefix in front of the nonce, and the answer that it must get.
func prove(t *testing.T, first, challenge, prefix, password string) (message, answer string) {
	fields := strings.Split(challenge, ",")
	salt, err := base64.StdEncoding.DecodeString(fields[1][2:])
	require.NoError(t, err)
	salted, err := saltWith(settings.ScramSHA256, password, salt, MinIterations)
	require.NoError(t, err)
	unproved := "c=biws,r=" + prefix + fields[0][2:]
	signed, verifier := first[3:]+","+challenge+","+unproved, salted.Verifier()
	proof := sign(sha256.New, salted.Password, "Client Key")
	subtle.XORBytes(proof, proof, sign(sha256.New, verifier.StoredKey, signed))
	return unproved + ",p=" + base64.StdEncoding.EncodeToString(proof), "v=" + base64.StdEncoding.EncodeToString(sign(sha256.New, verifier.ServerKey, signed))
}

func TestScramTakesTheNoncesOfKafkasClientsAndNoOther(t *testing.T) {
	c := newCluster(t)
	const first = "n,,n=alice,r=mine,extension=value"
	var earlier string
	for _, attempt := range []struct {
		prefix, password string
		replayed, good   bool
	}{
		{"", "secret", false, true}, {"", "secret", true, false}, {"", "wrong", false, false}, {"other", "secret", false, false},
		{"mine", "secret", false, true}, {"mine", "secret", true, false}, {"mine", "wrong", false, false},
	} {
		exchange := c.Begin("", settings.ScramSHA256, "host")
		challenge, session, err := exchange(t.Context(), first)
		require.NoError(t, err)
		require.Nil(t, session)
		message, want := prove(t, first, challenge, attempt.prefix, attempt.password)
		if attempt.replayed {
			message = earlier
		}
		answer, session, err := exchange(t.Context(), message)
		if earlier = message; attempt.good {
			require.NoError(t, err)
			require.Equal(t, want, answer)
			require.Equal(t, User("alice"), session.Principal)
		} else {
			require.Equal(t, "wrong password", reason(t, err), attempt)
			require.Nil(t, session)
		}
	}
	for _, message := range []string{"n,a=admin,n=alice,r=mine", "p=tls-unique,,n=alice,r=mine", "n,,n=alice,r=mine,tokenauth=true", "secret"} {
		_, _, err := c.Begin("", settings.ScramSHA256, "host")(t.Context(), message)
		require.NotContains(t, reason(t, err), "secret")
	}
}

func TestALoginDoesNotOutlastAChangeOfPasswordThatOvertakesIt(t *testing.T) {
	c := newCluster(t)
	const first = "n,,n=alice,r=mine"
	exchange := c.Begin("", settings.ScramSHA256, "host")
	challenge, _, err := exchange(t.Context(), first)
	require.NoError(t, err)
	c.commit(SeedAdmin(c.memory.Image(), "alice", "new"))
	message, _ := prove(t, first, challenge, "", "secret")
	_, _, err = exchange(t.Context(), message)
	require.Contains(t, reason(t, err), "changed or removed")
}

func TestASessionEndsWithItsUserEvenIfANamesakeFollows(t *testing.T) {
	c := newCluster(t)
	session, err := c.CheckPassword(t.Context(), "host", "alice", "secret")
	require.NoError(t, err)
	c.commit(SeedAdmin(c.memory.Image(), "alice", "new"))
	c.Follow(c.memory.Image(), model.Change{Access: true})
	require.True(t, session.Valid(time.Now()))
	_, err = c.CheckPassword(t.Context(), "host", "alice", "secret")
	require.Equal(t, "wrong password", reason(t, err), "although it was remembered")

	c.commit(model.SetUsers(c.memory.Image(), model.User{Name: "alice"}))
	c.commit(SeedAdmin(c.memory.Image(), "alice", "new"))
	c.Follow(c.memory.Image(), model.Change{Full: true})
	require.False(t, session.Valid(time.Now()))
}

func TestAFloodOfPasswordsDelaysOnlyItsOwnHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.hasher.cores = semaphore.NewWeighted(1)
		_, err := c.CheckPassword(t.Context(), "flooder", "alice", "secret")
		require.NoError(t, err)
		await := func(ctx context.Context, host string) (func(), error) {
			place, err := c.hasher.join(host)
			if err != nil {
				return nil, err
			}
			return place.await(ctx)
		}
		done, err := await(t.Context(), "flooder")
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		turns := make(chan string, maxWaitingPasswordsOfHost+1)
		queue := func(host string) {
			if done, err := await(ctx, host); err == nil {
				turns <- host
				<-ctx.Done()
				done()
			}
		}
		for range maxWaitingPasswordsOfHost - 1 {
			go queue("flooder")
		}
		synctest.Wait()
		go queue("neighbour")
		synctest.Wait()
		require.Empty(t, turns)

		_, err = c.CheckPassword(t.Context(), "flooder", "alice", "guess")
		require.ErrorContains(t, err, "too many passwords")
		_, err = c.CheckPassword(t.Context(), "flooder", "alice", "secret")
		require.ErrorContains(t, err, "too many passwords", "a full queue must not tell a right guess from a wrong one")
		_, err = c.CheckPassword(t.Context(), "neighbour", "alice", "secret")
		require.NoError(t, err, "a password that was right before needs no turn")

		done()
		require.Equal(t, "neighbour", <-turns)
		cancel()
		synctest.Wait()
		require.Equal(t, maxWaitingPasswordsOfHost-1, c.hasher.waiting, "hanging up makes no room for more guesses")
		<-time.After(abandonedPlace)
		synctest.Wait()
		require.Empty(t, c.hasher.lanes)
		require.Zero(t, c.hasher.waiting)
	})
}

func TestAnOversizedLoginIsRefusedAtOnce(t *testing.T) {
	c := newCluster(t)
	padded := func(start string, size int) string { return start + strings.Repeat("x", size-len(start)) }
	for mechanism, start := range map[string]string{settings.Plain: "\x00alice\x00", settings.ScramSHA256: "n,,n=alice,r=", settings.ScramSHA512: "n,,n=alice,r="} {
		_, _, err := c.Begin("", mechanism, "host")(t.Context(), padded(start, 4097))
		require.Equal(t, oversized, reason(t, err), mechanism)
	}
	exchange := c.Begin("", settings.ScramSHA256, "host")
	_, _, err := exchange(t.Context(), padded("n,,n=alice,r=", 4096))
	require.NoError(t, err)
	_, _, err = exchange(t.Context(), padded("c=biws,r=", 4097))
	require.Equal(t, oversized, reason(t, err))
	_, err = c.CheckPassword(t.Context(), "host", "alice", padded("", 4096))
	require.Equal(t, oversized, reason(t, err))
}

func TestNoUserOrCertificateIsCalledAnonymous(t *testing.T) {
	_, err := SeedAdmin(model.NewMemory().Image(), Anonymous.Name(), "secret")
	require.ErrorContains(t, err, "reserved")

	config, _, err := settings.Load(settings.Sources{Flags: []string{"ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/U"}})
	require.NoError(t, err)
	for name, good := range map[string]bool{"alice": true, "anonymous": false} {
		raw, err := asn1.Marshal(pkix.Name{CommonName: name}.ToRDNSequence())
		require.NoError(t, err)
		_, err = CertificatePrincipal(&x509.Certificate{RawSubject: raw}, config.Listeners[0].PrincipalRules)
		require.Equal(t, good, err == nil, name)
	}
}

func TestADecoyCannotBeWorkedOutWithoutTheClustersKey(t *testing.T) {
	var salts [][]byte
	for _, key := range []string{"one", "other"} {
		c := newCluster(t)
		c.commit(model.SetDecoyKey(c.memory.Image(), key), nil)
		decoy, _ := lookUp(c.memory.Image(), "nobody", settings.ScramSHA256)
		salts = append(salts, decoy.Salt)
	}
	require.False(t, hmac.Equal(salts[0], salts[1]))
}

func TestASecretIsReadAsPeopleSaveIt(t *testing.T) {
	for _, saved := range []string{"pä ss", "pä ss\n", "pä ss\r\n", "\ufeffpä ss\r", "\n \t\n  pä ss\u00a0\t\r\n\r\n"} {
		secret, err := ReadSecret("it", strings.NewReader(saved))
		require.NoError(t, err)
		require.Equal(t, "pä ss", secret)
	}
	for saved, want := range map[string]string{
		"\ufeff\r\n": "it is empty", "hidden\nhidden": "one line", "\xff\xfeh\x00i\x00": "UTF-8", "hidden\xe4": "UTF-8", strings.Repeat("hidden", 11_000): "more than",
	} {
		_, err := ReadSecret("it", strings.NewReader(saved))
		require.ErrorContains(t, err, want, strconv.Quote(saved[:5]))
		require.NotContains(t, err.Error(), "hidden")
	}
}

func TestASubjectIsSpelledAsJavaSpellsIt(t *testing.T) {
	ia5 := func(text string) asn1.RawValue { return asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte(text)} }
	raw, err := asn1.Marshal(pkix.RDNSequence{
		{{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: ia5("example")}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: " a,OU=b+é "}},
		{{Type: asn1.ObjectIdentifier{2, 5, 4, 11}, Value: "x"}, {Type: asn1.ObjectIdentifier{2, 5, 4, 11}, Value: "y"}},
		{{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: ia5("a@b")}},
	})
	require.NoError(t, err)
	config, _, err := settings.Load(settings.Sources{})
	require.NoError(t, err)
	principal, err := CertificatePrincipal(&x509.Certificate{RawSubject: raw}, config.Listeners[0].PrincipalRules)
	require.NoError(t, err)
	require.Equal(t, `1.2.840.113549.1.9.1=#1603614062,OU=x+OU=y,CN=\ a\,OU\=b\+é\ ,DC=example`, principal.Name())

	_, err = CertificatePrincipal(&x509.Certificate{RawSubject: []byte{0x30, 0}}, config.Listeners[0].PrincipalRules)
	require.Contains(t, reason(t, err), "makes no name")
}

func FuzzExchange(f *testing.F) {
	f.Add("n,,n=alice,r=mine", "c=biws,r=minemine,p=AAAA")
	f.Add("y,a=alice,n=alice,r=,x=y", "c=eSxhPWFsaWNlLA==,r=,p=")
	f.Add("alice\x00alice\x00guess", "")
	f.Add("n,a=alice,\x01auth=Bearer e30.e30.\x01\x01", "\x01")
	c := newCluster(f, tokenListener("file:///absent"))
	f.Fuzz(func(t *testing.T, first, second string) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		for _, mechanism := range []string{settings.Plain, settings.ScramSHA256, settings.ScramSHA512, settings.OAuthBearer} {
			exchange := c.Begin("TOKENS", mechanism, "host")
			_, session, err := exchange(ctx, first)
			if err == nil && session == nil {
				_, session, _ = exchange(ctx, second)
			}
			require.True(t, session == nil || strings.HasSuffix(first, "\x00secret"))
		}
	})
}
