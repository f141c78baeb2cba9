package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

type login struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

// addUser does not take away the password of a user who has that name already.
func addUser(ctx context.Context, client *kgo.Client, body login) (any, error) {
	if _, err := tools.FindUser(ctx, client, body.Name); !errors.Is(err, tools.ErrNotFound) {
		return nil, cmp.Or(err, badRequestf("the user %q exists already", body.Name))
	}
	return setUser(ctx, client, body)
}

func setUser(ctx context.Context, client *kgo.Client, body login) (any, error) {
	return named{body.Name}, tools.SetUser(ctx, client, body.Name, body.Password)
}

func deleteUser(ctx context.Context, client *kgo.Client, body named) (any, error) {
	return body, tools.DeleteUser(ctx, client, body.Name)
}

func listACLs(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	return tools.ACLs(ctx, client)
}

func addACLs(ctx context.Context, client *kgo.Client, rules []tools.ACL) (any, error) {
	return rules, tools.AddACLs(ctx, client, rules)
}

func removeACLs(ctx context.Context, client *kgo.Client, rules []tools.ACL) (any, error) {
	return rules, tools.RemoveACLs(ctx, client, rules)
}

// quotaRow has its limits in human units. In a change, an empty one is removed.
type quotaRow struct {
	Entity tools.QuotaEntity `json:"entity"`
	Limits map[string]string `json:"limits"`
}

func listQuotas(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	quotas, err := tools.Quotas(ctx, client)
	rows := make([]quotaRow, len(quotas))
	for i, quota := range quotas {
		rows[i] = quotaRow{quota.Entity, map[string]string{}}
		for name, limit := range quota.Limits {
			rows[i].Limits[name] = tools.FormatSetting(name, strconv.FormatFloat(limit, 'f', -1, 64))
		}
	}
	return rows, err
}

func alterQuota(ctx context.Context, client *kgo.Client, body quotaRow) (any, error) {
	request := tools.QuotaRequest{Entity: body.Entity, Set: map[string]float64{}}
	for name, typed := range body.Limits {
		if typed == "" {
			request.Unset = append(request.Unset, name)
			continue
		}
		number, err := tools.ParseSetting(name, typed)
		if err != nil {
			return nil, badRequest{err}
		}
		if request.Set[name], err = strconv.ParseFloat(number, 64); err != nil {
			return nil, badRequestf("%s takes a number, and %.40q is none", name, typed)
		}
	}
	return body, tools.AlterQuota(ctx, client, request)
}
