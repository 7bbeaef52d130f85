package settings

import (
	"fmt"
	"slices"
	"strings"
)

const listenerPrefix = "listener.name."

// Protocol is how a listener secures its connections.
type Protocol string

// Kafka's security protocols.
const (
	Plaintext     Protocol = "PLAINTEXT"
	SSL           Protocol = "SSL"
	SASLPlaintext Protocol = "SASL_PLAINTEXT"
	SASLSSL       Protocol = "SASL_SSL"
)

func (p Protocol) known() bool { return p == Plaintext || p.UsesTLS() || p.UsesSASL() }

// UsesTLS reports whether connections are encrypted.
func (p Protocol) UsesTLS() bool { return p == SSL || p == SASLSSL }

// UsesSASL reports whether a client must log in before any other request.
func (p Protocol) UsesSASL() bool { return p == SASLPlaintext || p == SASLSSL }

// Listener is an endpoint for Kafka clients. They are told each broker's endpoint of the same name.
type Listener struct {
	Name string
	Endpoint
	Protocol Protocol
	// TLS counts only if the protocol uses it.
	TLS            TLS
	PrincipalRules PrincipalRules
	// SASL counts only if the protocol uses it.
	SASL SASL
}

// table lists the settings that listener.name.<name>. can give to one listener. Without that prefix they are the
// default of all.
func (l *Listener) table() []setting {
	return slices.Concat(l.TLS.table(), l.PrincipalRules.table(), l.SASL.table())
}

// Authenticates reports whether every client of the listener must prove who it is.
func (l *Listener) Authenticates() bool {
	return l.Protocol.UsesSASL() || l.Protocol == SSL && l.TLS.ClientAuth == ClientAuthRequired
}

// Authenticates reports whether any listener does.
func (b *Broker) Authenticates() bool {
	return slices.ContainsFunc(b.Listeners, func(l Listener) bool { return l.Authenticates() })
}

// cutListenerPrefix splits the name of a setting for one listener. The listener is as [listenerKey] spells it.
func cutListenerPrefix(name string) (listener, setting string, ok bool) {
	rest, prefixed := strings.CutPrefix(name, listenerPrefix)
	if !prefixed {
		return "", "", false
	}
	for _, row := range new(Listener).table() {
		for _, spelling := range row.spellings() {
			if before, found := strings.CutSuffix(rest, "."+spelling.name); found && len(spelling.name) > len(setting) {
				listener, setting = listenerKey(before), spelling.name
			}
		}
	}
	if strings.HasPrefix(setting, "sasl.oauthbearer.") { // Kafka takes these with the mechanism's prefix too
		listener = strings.TrimSuffix(listener, ".oauthbearer")
	}
	return listener, setting, setting != ""
}

// listenerKey spells a listener's name as the name of a variable leaves it.
func listenerKey(name string) string {
	return strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name))
}

// configureListeners gives each listener the defaults, and then what was set for it by name.
func (b *Broker) configureListeners(layers [][]assignment) error {
	for _, a := range slices.Concat(layers...) {
		key, _, ok := cutListenerPrefix(a.name)
		exists := slices.ContainsFunc(b.Listeners, func(l Listener) bool { return listenerKey(l.Name) == key })
		if ok && !exists && !slices.Contains(splitList(listenerKey(b.network.controllerNames)), key) {
			return fmt.Errorf("%s: %.120s is for a listener that is not in listeners", a.where, a.name)
		}
	}
	for i, named := range b.Listeners {
		l := &b.Listeners[i]
		*l = b.network.defaults
		l.Name, l.Endpoint, l.Protocol = named.Name, named.Endpoint, named.Protocol
		if l.Protocol == SASLSSL { // as in Kafka, only the prefixed setting asks a SASL client for a certificate
			l.TLS.ClientAuth = ClientAuthNone
		}
		if err := b.applyPrefixed(l, layers); err != nil {
			return err
		}
		if !l.Protocol.UsesTLS() {
			l.TLS = TLS{}
		} else if err := l.TLS.check(); err != nil {
			return fmt.Errorf("listener %s is %s, but %w", l.Name, l.Protocol, err)
		}
	}
	return nil
}

func (b *Broker) applyPrefixed(l *Listener, layers [][]assignment) error {
	prefix := listenerPrefix + strings.ToLower(l.Name) + "."
	for _, layer := range layers {
		var own []assignment
		for _, a := range layer {
			if key, setting, ok := cutListenerPrefix(a.name); ok && key == listenerKey(l.Name) {
				a.name = prefix + setting
				own = append(own, a)
			}
		}
		for _, row := range l.table() {
			row.name = prefix + row.name
			for i := range row.synonyms {
				row.synonyms[i].name = prefix + row.synonyms[i].name
			}
			if err := b.apply(row, own); err != nil {
				return err
			}
		}
	}
	return nil
}
