package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/cmd/klamm/client"
)

func runFault(t *testing.T, ready readyLine, args ...string) string {
	var output strings.Builder
	command := newRootCommand()
	command.SetArgs(append([]string{"fault", "--http", ready.HTTP}, args...))
	command.SetOut(&output)
	require.NoError(t, command.ExecuteContext(t.Context()), args)
	return output.String()
}

func TestTheManualsFaultCommandsPrintWhatItShows(t *testing.T) {
	manual, err := os.ReadFile("../../docs/testing.md")
	require.NoError(t, err)
	session := regexp.MustCompile("(?s)```console\n(.*?)```").FindStringSubmatch(strings.ReplaceAll(string(manual), "\r\n", "\n"))[1]
	ready, _ := runServe(t, "--ephemeral", "--listen", "127.0.0.1:0", "--brokers", "3", "--topic", "orders:6:3")
	steps := strings.Split(session, "$ klamm fault ")[1:]
	require.NotEmpty(t, steps)
	for _, step := range steps {
		args, shown, _ := strings.Cut(step, "\n")
		printed := runFault(t, ready, strings.Fields(args)...)
		for i, address := range ready.Addresses {
			printed = strings.ReplaceAll(printed, address+" ", fmt.Sprint("localhost:", 9092+i, " "))
		}
		require.Equal(t, strings.Fields(shown), strings.Fields(printed), args)
	}
}

func TestFaultCommandsPrintJSONAndExplainFailures(t *testing.T) {
	ready, _ := runServe(t, "--ephemeral", "--listen", "127.0.0.1:0", "--topic", "orders")
	require.JSONEq(t,
		`{"id":1,"api":"Fetch","topic":"orders","partition":0,"broker":1,"action":"error","error":"OFFSET_OUT_OF_RANGE","probability":0.5,"fired":0,"active":true}`,
		runFault(t, ready, "add", "--json", "--api", "1", "--topic", "orders", "--partition", "0", "--broker", "1", "--error", "1", "--probability", "0.5"))
	require.Contains(t, runFault(t, ready, "remove", "1"), "0, ended")
	require.Contains(t, runFault(t, ready, "list", "1"), "0, ended")
	runFault(t, ready, "stop", "--all")
	require.JSONEq(t, fmt.Sprintf(`{"enabled":true,"rules":[],"brokers":[{"id":1,"address":%q,"running":false,"isolated":false}]}`, ready.Addresses[0]),
		runFault(t, ready, "list", "--json"))
	require.Contains(t, failureOf(t, "health", "--http", ready.HTTP), "no broker is running")
	runFault(t, ready, "restart", "1")

	for args, reason := range map[string]string{
		"add --api Produce":           "exactly one of --error",
		"add --delay 1s --disconnect": "exactly one of --error",
		"add --delay 0s":              "the delay is 0 ms",
		"add --disconnect --broker 7": "no broker 7",
		"remove 9":                    `no rule "9"`,
		"remove":                      "either the id of a rule or --all",
		"crash":                       "either the ids of brokers or --all",
		"crash first":                 `"first" is not the id of a broker`,
		"isolate 1":                   "shares its process",
		"move-leader orders 0":        "no other broker",
		"move-leader missing 0":       `no topic "missing"`,
		"rebalance billing":           `no group "billing"`,
		"pretend 0.9":                 "from 0.11 to",
		"explode":                     "unknown command",
	} {
		require.Contains(t, failureOf(t, append([]string{"fault", "--http", ready.HTTP}, strings.Fields(args)...)...), reason, args)
	}
}

func TestFaultCommandsExitAsTheClientCommandsDo(t *testing.T) {
	ready, _ := runServe(t, "--ephemeral", "--listen", "127.0.0.1:0", "--http-token", "secret")
	for args, status := range map[string]int{
		"isolate 1": 1, "explode": 2, "crash": 2, "list --bogus": 2, "move-leader orders": 2, "add --delay 0s": 2, "list --http-token wrong": 3, "crash 7": 4,
	} {
		command := newRootCommand()
		command.SetArgs(append([]string{"fault", "--http", ready.HTTP, "--http-token", "secret"}, strings.Fields(args)...))
		err := command.ExecuteContext(t.Context())
		require.Error(t, err, args)
		require.Equal(t, status, client.ExitStatus(err), args)
	}
}

func TestResetSparesADataDirectoryUnlessFaultsWereAskedFor(t *testing.T) {
	for mode, status := range map[string]int{"auto": http.StatusForbidden, "on": http.StatusOK} {
		dir := t.TempDir()
		ready, _ := runServe(t, "--data-dir", dir, "--listen", "127.0.0.1:0", "--faults", mode)
		require.Equal(t, status, statusOfControl(t, ready, "", "/reset", `{}`), mode)
		require.Equal(t, http.StatusOK, statusOfControl(t, ready, "", "/faults", `{"action":"disconnect"}`), mode)
	}
}

func statusOfControl(t *testing.T, ready readyLine, token, path, body string) int {
	err := web.NewClient(ready.HTTP, token).Do(t.Context(), http.MethodPost, "/api/v1"+path, json.RawMessage(body), nil)
	if refusal, ok := errors.AsType[*web.StatusError](err); ok {
		return refusal.Status
	}
	require.NoError(t, err)
	return http.StatusOK
}

func TestStatusesOfTheFaultRoutes(t *testing.T) {
	ready, _ := runServe(t, "--ephemeral", "--listen", "127.0.0.1:0", "--http-token", "secret")
	require.Equal(t, http.StatusUnauthorized, statusOfControl(t, ready, "", "/reset", `{}`))
	for _, c := range []struct {
		path, body string
		status     int
	}{
		{"/reset", `{}`, http.StatusOK},
		{"/faults", `{"action":"disconnect","topics":["orders"]}`, http.StatusBadRequest},
		{"/faults", `{"action":"explode"}`, http.StatusBadRequest},
		{"/brokers/crash", `{}`, http.StatusBadRequest},
		{"/brokers/crash", `{"ids":[2]}`, http.StatusNotFound},
		{"/move-leader", `{"topic":"missing"}`, http.StatusNotFound},
		{"/brokers/isolate", `{"all":true}`, http.StatusConflict},
	} {
		require.Equal(t, c.status, statusOfControl(t, ready, "secret", c.path, c.body), "%+v", c)
	}
}

func TestNothingCanBeStagedWhileFaultsAreOff(t *testing.T) {
	ready, _ := runServe(t, "--ephemeral", "--listen", "127.0.0.1:0", "--faults", "off")
	require.Contains(t, runFault(t, ready, "list"), "are off")
	for _, path := range []string{"/faults", "/brokers/stop", "/move-leader", "/rebalance", "/pretend", "/reset"} {
		require.Equal(t, http.StatusForbidden, statusOfControl(t, ready, "", path, `{}`), path)
	}
}
