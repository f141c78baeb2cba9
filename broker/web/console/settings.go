package console

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

func parseResource(kind, name string) (tools.Resource, error) {
	id, err := strconv.ParseInt(name, 10, 32)
	switch {
	case kind == "topic":
		return tools.TopicResource(name), nil
	case kind == "group":
		return tools.GroupResource(name), nil
	case kind == "cluster":
		return tools.ClusterResource(), nil
	case kind == "broker" && err == nil:
		return tools.BrokerResource(int32(id)), nil
	}
	return tools.Resource{}, badRequestf("%.20s %.40q has no settings", kind, name)
}

const unlimited = "unlimited"

// noLimit returns the number that Kafka writes for a time or size without a limit.
func noLimit(name string) string {
	if strings.HasSuffix(name, "retention.ms") && !strings.Contains(name, "delete.") && !strings.HasPrefix(name, "local.") ||
		name == "retention.bytes" || name == "log.retention.bytes" {
		return strconv.Itoa(tools.Forever)
	}
	return strconv.FormatInt(math.MaxInt64, 10)
}

// showValue writes a value in human units, which readValue takes back.
func showValue(name, value string) string {
	if value == noLimit(name) {
		return unlimited
	}
	return tools.FormatSetting(name, value)
}

func readValue(name, typed string) (string, error) {
	if typed == unlimited {
		return noLimit(name), nil
	}
	value, err := tools.ParseSetting(name, typed)
	if err != nil {
		return "", badRequest{err}
	}
	return value, nil
}

func readValues(typed map[string]string) (values map[string]string, err error) {
	values = map[string]string{}
	for name, value := range typed {
		if values[name], err = readValue(name, value); err != nil {
			return nil, err
		}
	}
	return values, nil
}

type settingRow struct {
	tools.SourcedSetting
	Human string `json:"human"`
}

func listSettings(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	of, err := parseResource(r.FormValue("kind"), r.FormValue("name"))
	if err != nil {
		return nil, err
	}
	settings, err := tools.DescribeSettings(ctx, client, of)
	rows := make([]settingRow, len(settings))
	for i, s := range settings {
		rows[i] = settingRow{s, showValue(s.Name, s.Value)}
	}
	return rows, err
}

type settingsChange struct {
	Kind  string            `json:"kind"`
	Name  string            `json:"name"`
	Set   map[string]string `json:"set"`
	Unset []string          `json:"unset"`
}

func planSettings(ctx context.Context, client *kgo.Client, body settingsChange) (any, error) {
	return body.submit(ctx, client, tools.SettingsRequest{DryRun: true})
}

func alterSettings(ctx context.Context, client *kgo.Client, body settingsChange) (any, error) {
	return body.submit(ctx, client, tools.SettingsRequest{})
}

func (s settingsChange) submit(ctx context.Context, client *kgo.Client, request tools.SettingsRequest) (_ any, err error) {
	if request.Of, err = parseResource(s.Kind, s.Name); err != nil {
		return nil, err
	}
	if request.Set, err = readValues(s.Set); err != nil {
		return nil, err
	}
	request.Unset = s.Unset
	changes, err := tools.AlterSettings(ctx, client, request)
	for i, change := range changes {
		if change.From != nil {
			changes[i].From = new(showValue(change.Name, *change.From))
		}
		if change.To != nil {
			changes[i].To = new(showValue(change.Name, *change.To))
		}
	}
	return append([]tools.SettingChange{}, changes...), err
}
