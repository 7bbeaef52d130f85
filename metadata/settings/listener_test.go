package settings_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/metadata/settings"
)

func TestAListenersOwnSettingBeatsTheDefault(t *testing.T) {
	b, _, err := settings.Load(settings.Sources{
		File: file(t, "\ufefflisteners = in_side://localhost:1, SASL_SSL://localhost:2,PLAINTEXT://localhost:3,CONTROLLER://localhost:4\r\n"+
			"listener.security.protocol.map=IN_SIDE: ssl ,CONTROLLER:SSL\r\nssl.client.auth=Required\r\nssl.keystore.type=pem\r\n"+
			"Listener.Name.IN_SIDE.ssl.truststore.location=/inside\r\nlistener.name.sasl_ssl.ssl.enabled.protocols=tlsv1.3\r\n"+
			"listener.name.controller.ssl.keystore.location=/unused"),
		Environ: []string{"VARVE_LISTENER_NAME_IN_SIDE_VARVE_SSL_KEY_LOCATION=/key"},
		Flags:   []string{"ssl.keystore.location=/all", "ssl.truststore.location=/ca"},
	})
	require.NoError(t, err)
	require.Len(t, b.Listeners, 3)
	require.Equal(t, settings.SSL, b.Listeners[0].Protocol)
	require.Equal(t, settings.TLS{Keystore: "/all", Key: "/key", Truststore: "/inside", ClientAuth: "required", TLS12: true, TLS13: true}, b.Listeners[0].TLS)
	require.Equal(t, settings.TLS{Keystore: "/all", Truststore: "/ca", ClientAuth: "none", TLS13: true}, b.Listeners[1].TLS)
	require.Zero(t, b.Listeners[2].TLS)
}

func TestWhatMayBeBoundBeyondLoopback(t *testing.T) {
	const (
		keystore = " ssl.keystore.location=/k ssl.truststore.location=/ca"
		peers    = " varve.peer.tls.ca.file=/ca varve.peer.tls.certificate.file=/p"
	)
	for flags, want := range map[string]string{
		"listeners=SASL_SSL://:1" + keystore + peers:                                  "",
		"listeners=SSL://:1 ssl.client.auth=required" + keystore + peers:              "",
		"listeners=SASL_SSL://:1,PLAINTEXT://127.0.0.1:2" + keystore + peers:          "",
		"listeners=SASL_SSL://:1 varve.peer.bind=127.0.0.1" + keystore:                "",
		"listeners=SASL_SSL://:1" + keystore:                                          "replication at 10.0.0.1:9645 is beyond loopback and has no authentication",
		"listeners=SSL://:1" + keystore + peers:                                       "listener SSL at 10.0.0.1:1 is beyond loopback and has no authentication",
		"listeners=SSL://:1 ssl.client.auth=requested" + keystore + peers:             "has no authentication",
		"listeners=SASL_SSL://:1,PLAINTEXT://:2" + keystore + peers:                   "listener PLAINTEXT at",
		"listeners=SASL_PLAINTEXT://:1" + keystore + peers:                            "would take passwords in clear",
		"listeners=SASL_PLAINTEXT://127.0.0.1:1" + peers:                              "HTTP at 10.0.0.1:9644 is beyond loopback and would take passwords in clear",
		"listeners=PLAINTEXT://127.0.0.1:1 varve.authorization=on" + keystore + peers: "HTTP at 10.0.0.1:9644 is beyond loopback and has no authentication",
	} {
		sources := settings.Sources{Flags: strings.Fields("varve.bind=10.0.0.1 " + flags)}
		if _, _, err := settings.Load(sources); want == "" {
			require.NoError(t, err, flags)
		} else {
			require.ErrorContains(t, err, want, flags)
			require.ErrorContains(t, err, "--insecure", flags)
		}
		load(t, append(sources.Flags, "varve.insecure=true")...)
	}
	_, _, err := settings.Load(settings.Sources{Replay: true, Flags: strings.Fields("varve.bind=10.0.0.1 listeners=SASL_SSL://:1" + keystore)})
	require.NoError(t, err, "a replay broker has no peers")
}

func TestTLSSettingsThatCannotWork(t *testing.T) {
	const ssl = "listeners=SSL://localhost:1\nssl.keystore.location=/k\n"
	for content, want := range map[string]string{
		"ssl.keystore.type=JKS":                                "keytool -importkeystore",
		"ssl.truststore.type=PKCS12":                           "openssl pkcs12",
		"ssl.keystore.password=hunter2":                        "openssl pkcs12",
		ssl + "listener.name.ssl.ssl.key.password=hunter2":     "openssl pkey",
		"ssl.keystore.key=hunter2":                             "in a file",
		ssl + "ssl.client.auth=required":                       "set ssl.truststore.location",
		ssl + "ssl.client.auth=true":                           "none, requested, required",
		ssl + "ssl.enabled.protocols=TLSv1.1":                  "TLSv1.2, TLSv1.3",
		ssl + "ssl.enabled.protocols=":                         "is empty",
		ssl + "listener.name.sssl.ssl.client.auth=required":    "not in listeners",
		ssl + "listener.name.ssl.ssl.client.auht=required":     "protection",
		"listeners=SASL_SSL://localhost:1,OUTER://localhost:2": "listener OUTER has no security protocol",
		"listener.security.protocol.map=A:TLS":                 "must be PLAINTEXT, SSL",
		"varve.peer.tls.ca.file=/ca":                           "needs both",
		"varve.peer.tls.certificate.file=/p":                   "needs both",
	} {
		_, _, err := settings.Load(settings.Sources{File: file(t, content)})
		require.ErrorContains(t, err, want, content)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
