package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHowAControllerComesByItsVoters(t *testing.T) {
	const initial = "controller.quorum.initial.controllers=1@a:9093:AAAAAAAAAAAAAAAAAAAAAQ,2@[::1]:9193"
	founders := map[int32]string{1: "a:9093", 2: "[::1]:9193"}
	for setting, want := range map[string]struct {
		voters    map[int32]string
		isDynamic bool
		bootstrap []string
		address   string
	}{
		"node.id=1":                             {map[int32]string{}, true, []string{"b:9093"}, "a:9093"},
		"controller.quorum.standalone=true":     {map[int32]string{1: "a:9093"}, true, []string{"b:9093"}, "a:9093"},
		"advertised.listeners=CONTROLLER://c:1": {map[int32]string{}, true, []string{"b:9093"}, "c:1"},
		"controller.quorum.voters=1@d:9093":     {map[int32]string{1: "d:9093"}, false, nil, "d:9093"},
		initial:                                 {founders, false, []string{"b:9093"}, "a:9093"},
		initial + "\nnode.id=3":                 {founders, true, []string{"b:9093"}, "a:9093"},
	} {
		v := mustLoad(t, "process.roles=controller", "listeners=CONTROLLER://a:9093",
			"controller.quorum.bootstrap.servers=a:9093,b:9093", setting)
		require.Equal(t, []any{want.voters, want.isDynamic, want.bootstrap, want.address},
			[]any{v.Voters(), v.HasDynamicQuorum(), v.BootstrapControllers(), v.ControllerAddress()}, setting)
	}
}

func TestAnotherLoopbackAddressIsAnotherController(t *testing.T) {
	v := mustLoad(t, "process.roles=controller", "listeners=CONTROLLER://127.0.0.2:9093",
		"controller.quorum.bootstrap.servers=127.0.0.1:9093")
	require.Empty(t, v.Voters())
}

func TestMistakesInFoundingACluster(t *testing.T) {
	const broker = "process.roles=broker\ncontroller.quorum.bootstrap.servers=b:9093\n"
	for text, want := range map[string]string{
		"controller.quorum.bootstrap.servers=b:9093":                                        "needs a listener for the other controllers",
		"controller.quorum.standalone=true\ncontroller.quorum.initial.controllers=1@a:9093": "contradicts",
		"controller.quorum.initial.controllers=1@a":                                         "not ID@HOST:PORT",
		broker + "controller.quorum.standalone=true":                                        "is for a controller",
		broker + "controller.quorum.auto.join.enable=true":                                  "is for a controller",
	} {
		_, _, err := loadText(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestTheFormatStepSaysWhoFounds(t *testing.T) {
	for arguments, want := range map[string]int{
		"format -t x --standalone -c file": 1, "-s": 1, "--no-initial-controllers": 0,
		"--initial-controllers '1@a:9093:AAAAAAAAAAAAAAAAAAAAAQ,2@b:9093:AAAAAAAAAAAAAAAAAAAAAg'": 2,
	} {
		v := loadQuietly(t, Sources{Environment: Environment{
			formatVariable: arguments, "KAFKA_LISTENERS": "PLAINTEXT://a:9092,CONTROLLER://a:9093",
			"KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS": "a:9093,b:9093",
		}})
		require.Len(t, v.Voters(), want, arguments)
	}
}
