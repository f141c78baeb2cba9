package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func TestTwoDisks(t *testing.T) {
	cluster := suite.StartKlammOnDisk(t, TwoDiskSettings(t.TempDir()))
	suite.Each(t, suite.Variants(TwoDiskCases(), cluster), func(t *testing.T, v suite.Variant) {
		if result := suite.Run(t.Context(), cluster, v, suite.NewScope()); result.Status != suite.Passed {
			t.Error(result.Message)
		}
	})
}

func TestCordonFromTheStart(t *testing.T) {
	settings := TwoDiskSettings(t.TempDir())
	settings[cordonSetting] = "elsewhere"
	_, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Settings: settings})
	require.ErrorContains(t, err, "not one of the log directories")

	settings[cordonSetting] = settings["log.dirs"]
	refused := suite.Wire("", func(t *suite.T) {
		suite.Fails(t, suite.CreateTopic(t.TopicName(), 1, 1), kerr.InvalidReplicationFactor)
	})
	result := suite.Run(t.Context(), suite.StartKlammOnDisk(t, settings), suite.Variant{Case: refused}, suite.NewScope())
	require.Equal(t, suite.Passed, result.Status, result.Message)
}
