package auth

import "time"

const (
	// MinIterations and MaxIterations are the range that Kafka allows a verifier. The least is also the default of
	// Kafka's tools, so it is what Varve's own verifiers and its decoys have: none stands out.
	MinIterations = 4096
	MaxIterations = 16384
	// saltBytes is the salt of a verifier that Varve makes, and MaxSaltBytes of one that it is given.
	saltBytes    = 24
	MaxSaltBytes = 256
	// maxSecretBytes is ample for a token with many claims, and refuses a file that holds something else.
	maxSecretBytes = 64 << 10
	// maxLoginBytes bounds a SCRAM message, and a name with its password. A login under way keeps copies of them.
	maxLoginBytes = 4 << 10

	// coresPerHasher keeps the hashing of passwords to that share of the machine, however many are sent.
	coresPerHasher = 4
	// These bound the queue for hashing, which takes about a millisecond a password. Beyond them a login gets no verdict.
	maxWaitingPasswordsOfHost = 256
	maxWaitingPasswords       = 4096
	// abandonedPlace is how long a place in that queue stays taken once its client has gone. A guesser who hangs up
	// on whatever is not recognised at once thus gains little on one who waits for the hashing.
	abandonedPlace = time.Second

	// maxWaitingTokens bounds the logins that wait for one key set to be read. Beyond it they get no verdict.
	maxWaitingTokens = 128

	// maxKeySetBytes holds some hundreds of keys with their certificates.
	maxKeySetBytes = 1 << 20
	// keySetTimeout bounds one reading of a key set. Between two there is keySetPause, so that tokens with made-up keys
	// cannot be turned against the provider, and after a failed one at most keySetRetry.
	keySetTimeout = 10 * time.Second
	keySetPause   = time.Second
	keySetRetry   = 10 * time.Second
	// maxKeySetRedirects is more than any provider needs.
	maxKeySetRedirects = 5
)
