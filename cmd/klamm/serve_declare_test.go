package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBitnamisDefaultPasswordIsRefused(t *testing.T) {
	t.Setenv("KAFKA_CFG_LISTENERS", "SASL_PLAINTEXT://127.0.0.1:0")
	require.Regexp(t, "SASL_PLAINTEXT has SASL and no user.*set KAFKA_CLIENT_USERS and KAFKA_CLIENT_PASSWORDS",
		failureOf(t, "serve", "--ephemeral", "--http", "off"))
	t.Setenv("KAFKA_CLIENT_PASSWORDS", "secret")
	runServe(t, "serve", "--ephemeral")
}
