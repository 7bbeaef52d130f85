package settings_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/metadata/settings"
)

func TestPrincipalRules(t *testing.T) {
	const subject = "CN=Ann Lee,OU=Ops/EU,O=Acme"
	for rules, want := range map[string]string{
		"DEFAULT": subject,
		"RULE:^CN=(.*?),OU=Sales.*$/$1/, DEFAULT":         subject,
		"RULE:^CN=(.*?),OU=(.*?),.*$/$1@$2/L ,DEFAULT":    "ann lee@ops/eu",
		`RULE:CN=(\w+).*OU=Ops\/(.*),O=Acme/$2_\/$1x$3/U`: "EU_/ANNX$3",
		"RULE:CN=Ann/part/,RULE:x|.*/whole/":              "whole",
		"RULE:CN=Ann/part/":                               "",
	} {
		b, _, err := settings.Load(settings.Sources{Flags: []string{"ssl.principal.mapping.rules=" + rules}})
		require.NoError(t, err)
		name, matched := b.Listeners[0].PrincipalRules.Apply(subject)
		require.Equal(t, want, name, rules)
		require.Equal(t, want != "", matched)
	}
}

func TestLoginSettingsThatWouldMisleadAreRefusedWithoutTheirSecrets(t *testing.T) {
	const tokens, keys = "sasl.enabled.mechanisms=oauthbearer sasl.oauthbearer.expected.audience=a ", "sasl.oauthbearer.jwks.endpoint.url="
	for flags, want := range map[string]string{
		"sasl.enabled.mechanisms=GSSAPI":          "write a list of: PLAIN",
		"sasl.enabled.mechanisms=":                "is empty",
		tokens:                                    "has no keys",
		tokens + keys + "http://keys.test/":       "must start with https://",
		tokens + keys + "/etc/keys.json":          "must start with https://",
		tokens + keys + "file://keys.json":        "names no file",
		tokens + keys + "https://u:hidden@k.test": "holds no user or password",
		"sasl.enabled.mechanisms=OAUTHBEARER " + keys + "https://keys.test":       "meant for others",
		"varve.admin.password=hidden":                                             "a password is no setting",
		"varve.admin.user=":                                                       "must not be empty",
		`listener.name.sasl_plaintext.plain.sasl.jaas.config=M,user_bob="hidden"`: "varve user create",
		"ssl.principal.mapping.rules=RULE:a/b":                                    "is not DEFAULT or RULE",
		"ssl.principal.mapping.rules=RULE:a)|(b/c/":                               "unexpected )",
	} {
		_, _, err := settings.Load(settings.Sources{Flags: strings.Fields("listeners=SASL_PLAINTEXT://localhost:9092 " + flags)})
		require.ErrorContains(t, err, want, flags)
		require.NotContains(t, err.Error(), "hidden")
	}
}

func TestTheAdministratorIsASuperUserOnlyIfConfigured(t *testing.T) {
	for want, sources := range map[string]settings.Sources{
		"":           {},
		"User:admin": {Environ: []string{"VARVE_ADMIN_PASSWORD=x"}},
		"User:root":  {Flags: []string{"varve.admin.user=root"}},
	} {
		b, warnings, err := settings.Load(sources)
		require.NoError(t, err)
		require.Empty(t, warnings)
		require.Equal(t, want, strings.Join(b.Authorization.SuperUsers, ";"))
	}
}
