package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// ScramMechanisms returns the mechanisms that have verifiers.
func ScramMechanisms() []string { return []string{settings.ScramSHA256, settings.ScramSHA512} }

// ScramNumber returns what Kafka's requests call a mechanism.
func ScramNumber(mechanism string) int8 { return int8(slices.Index(ScramMechanisms(), mechanism) + 1) }

// ScramMechanism is the reverse of [ScramNumber], and returns "" for an unknown number.
func ScramMechanism(number int8) string {
	if all := ScramMechanisms(); number >= 1 && int(number) <= len(all) {
		return all[number-1]
	}
	return ""
}

func hashOf(mechanism string) func() hash.Hash {
	if mechanism == settings.ScramSHA512 {
		return sha512.New
	}
	return sha256.New
}

// SaltedBytes returns the length of a mechanism's salted passwords.
func SaltedBytes(mechanism string) int { return hashOf(mechanism)().Size() }

func sign(h func() hash.Hash, key []byte, message string) []byte {
	mac := hmac.New(h, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

func sum(h func() hash.Hash, data []byte) []byte {
	digest := h()
	digest.Write(data)
	return digest.Sum(nil)
}

// Salted is a password as AlterUserScramCredentials carries it. Whoever has it can log in by SCRAM.
type Salted struct {
	Mechanism      string
	Iterations     int
	Salt, Password []byte
}

// Salt gives a password a new salt. Like Kafka's clients, it takes the password's bytes as they are, without SASLprep.
func Salt(mechanism, password string) (Salted, error) {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // it never fails
	return saltWith(mechanism, password, salt, MinIterations)
}

func saltWith(mechanism, password string, salt []byte, iterations int) (Salted, error) {
	key, err := pbkdf2.Key(hashOf(mechanism), password, salt, iterations, SaltedBytes(mechanism))
	return Salted{mechanism, iterations, salt, key}, err
}

// Verifier returns what may be stored of the password.
func (s Salted) Verifier() model.Verifier {
	h := hashOf(s.Mechanism)
	return model.Verifier{Mechanism: s.Mechanism, Iterations: s.Iterations, Salt: s.Salt,
		StoredKey: sum(h, sign(h, s.Password, "Client Key")), ServerKey: sign(h, s.Password, "Server Key")}
}

// matches takes milliseconds of a core.
func matches(verifier *model.Verifier, password string) (bool, error) {
	salted, err := saltWith(verifier.Mechanism, password, verifier.Salt, verifier.Iterations)
	return err == nil && hmac.Equal(salted.Verifier().StoredKey, verifier.StoredKey), err
}

func sameVerifier(a, b *model.Verifier) bool {
	return a != nil && b != nil && bytes.Equal(a.StoredKey, b.StoredKey)
}

// lookUp returns the first verifier that a user has for any of the mechanisms, and the refusal for a wrong answer to it.
// Failing that it returns a decoy that no password answers. Its salt is the same on every node and at every time, as a
// real one is.
func lookUp(image *model.Image, name string, mechanisms ...string) (*model.Verifier, *Refusal) {
	h, size := hashOf(mechanisms[0]), SaltedBytes(mechanisms[0])
	decoy := &model.Verifier{Mechanism: mechanisms[0], Iterations: MinIterations,
		Salt: sign(h, image.DecoyKey(), name)[:saltBytes], StoredKey: make([]byte, size), ServerKey: make([]byte, size)}
	user := image.User(name)
	if user == nil {
		return decoy, &Refusal{Reason: "unknown user"}
	}
	for _, mechanism := range mechanisms {
		if verifier := user.Verifier(mechanism); verifier != nil {
			return verifier, &Refusal{User(name), "wrong password"}
		}
	}
	return decoy, &Refusal{User(name), "the user has no password for this mechanism"}
}
