package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// CertificatePrincipal returns who holds a certificate that has been verified.
func CertificatePrincipal(certificate *x509.Certificate, rules settings.PrincipalRules) (Principal, error) {
	subject, err := subjectOf(certificate)
	if err != nil {
		return "", &Refusal{Reason: "the certificate's subject is malformed"}
	}
	name, ok := rules.Apply(subject)
	if !ok || model.CheckUserName(name) != nil {
		return "", &Refusal{Reason: fmt.Sprintf("ssl.principal.mapping.rules makes no name of the subject %s", subject)}
	}
	return User(name), nil
}

// attribute keeps its value's encoding. The name of attributeSET has package asn1 read a set.
type (
	attribute struct {
		Type  asn1.ObjectIdentifier
		Value asn1.RawValue
	}
	attributeSET []attribute
)

// subjectOf spells a subject by RFC 2253 as Java does, so that ACLs and rules carry over from Kafka. The standard
// library's spelling has another order and other keywords.
func subjectOf(certificate *x509.Certificate) (string, error) {
	var encoded []attributeSET
	var decoded pkix.RDNSequence
	if _, err := asn1.Unmarshal(certificate.RawSubject, &encoded); err != nil {
		return "", err
	}
	if _, err := asn1.Unmarshal(certificate.RawSubject, &decoded); err != nil {
		return "", err
	}
	keywords := map[string]string{"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
		"2.5.4.10": "O", "2.5.4.11": "OU", "0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID"}
	var names []string
	for i, set := range slices.Backward(encoded) {
		var parts []string
		for j, a := range set {
			keyword, known := keywords[a.Type.String()]
			if !known {
				keyword = a.Type.String()
			}
			if text, ok := decoded[i][j].Value.(string); ok && known {
				parts = append(parts, keyword+"="+escapeAttribute(text))
			} else {
				parts = append(parts, keyword+"=#"+hex.EncodeToString(a.Value.FullBytes))
			}
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ","), nil
}

func escapeAttribute(text string) string {
	start, end := len(text)-len(strings.TrimLeft(text, " \r")), len(strings.TrimRight(text, " \r"))
	var escaped strings.Builder
	for at, r := range text {
		switch {
		case r == 0:
			escaped.WriteString(`\00`)
			continue
		case at < start || at >= end || strings.ContainsRune(`,=+<>#;"\`, r):
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
