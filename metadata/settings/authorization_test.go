package settings_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/metadata/settings"
)

func TestWhenAuthorizationIsOn(t *testing.T) {
	const standard = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	const sasl = "listeners=PLAINTEXT://localhost:1,SASL_PLAINTEXT://localhost:2\n"
	for text, on := range map[string]bool{
		"": false, sasl: true, sasl + "varve.authorization=off": false, "varve.authorization=ON": true, "authorizer.class.name=" + standard: true,
	} {
		b, _, err := settings.Load(settings.Sources{File: file(t, text)})
		require.NoError(t, err, text)
		require.Equal(t, on, b.Authorization.On, text)
	}
	b, _, err := settings.Load(settings.Sources{File: file(t, sasl+"super.users= user: a ;User:CN=b,O=c;\nallow.everyone.if.no.acl.found=true")})
	require.NoError(t, err)
	require.Equal(t, []string{"User:a", "User:CN=b,O=c"}, b.Authorization.SuperUsers)
	require.True(t, b.Authorization.AllowIfNoACL)
	_, _, err = settings.Load(settings.Sources{File: file(t, "varve.authorization=off\nauthorizer.class.name="+standard)})
	require.ErrorContains(t, err, "contradicts")
}
