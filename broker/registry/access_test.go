package registry

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/replica/metadata"
)

func TestASubjectFollowsItsTopicsACLs(t *testing.T) {
	options := launch.Options{
		Topics: []node.Topic{{Name: "orders"}},
		Settings: config.FromMap(map[string]string{
			"authorizer.class.name": config.StandardAuthorizer, "super.users": "User:admin",
		}, "test"),
	}
	for _, name := range []string{"admin", "writer", "reader", "owner"} {
		options.Users = append(options.Users, auth.User{Name: name, Password: name + "-secret"})
	}
	inBubble(t, options, func(t *testing.T, cluster *launch.Cluster) {
		allow := func(user string, op kmsg.ACLOperation) metadata.ACL {
			return metadata.ACL{
				ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "orders", Pattern: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:" + user, Host: "*", Operation: op, Permission: kmsg.ACLPermissionTypeAllow,
			}
		}
		require.NoError(t, cluster.Nodes()[0].Admin().CreateACLs(t.Context(), []metadata.ACL{
			allow("writer", kmsg.ACLOperationWrite), allow("reader", kmsg.ACLOperationRead),
			allow("owner", kmsg.ACLOperationAll),
		}))
		nobody := newClient(t, cluster)
		as := func(user string) client { return client{t, nobody.registry, user, user + "-secret"} }
		admin, writer, reader, owner := as("admin"), as("writer"), as("reader"), as("owner")
		nobody.refused(401, "GET /subjects", "")
		client{t, nobody.registry, "admin", "guess"}.refused(401, "GET /subjects", "")

		refersTo := func(subject string) string {
			return `"references":[{"name":"Item","subject":"` + subject + `","version":1}]`
		}
		const order = `{"type":"record","name":"Order","fields":[{"name":"item","type":"Item"}]}`
		require.Equal(t, 1, admin.register("salaries-value", body(avro("Item"), `"metadata":{"sensitive":["a"]}`)))
		require.Equal(t, 2, admin.register("item", body(avro("Item"))))
		admin.register("orders-value", body(order, refersTo("item")))

		require.Equal(t, `["orders-value"]`, reader.ok("GET /subjects", ""))
		require.NotContains(t, reader.ok("GET /schemas", ""), "salaries")
		for _, route := range []string{
			"GET /schemas/ids/3", "GET /subjects/orders-value/versions/1", "GET /config", "GET /mode",
			"GET /subjects/item/versions/1", "GET /schemas/ids/2", // what its schema refers to
		} {
			reader.ok(route, "")
		}
		for _, route := range []string{
			"GET /schemas/ids/1", "GET /schemas/ids/1/subjects", "GET /subjects/salaries-value/versions",
			"GET /subjects/salaries-value/versions/1/schema", "GET /subjects/absent-value/versions/1",
			"GET /subjects/salaries-value/metadata", "GET /config/salaries-value", "POST /subjects/salaries-value",
			"POST /compatibility/subjects/salaries-value/versions", "POST /subjects/salaries-value/versions",
			"POST /subjects/orders-key/versions", "DELETE /subjects/orders-value", "PUT /config/orders-value",
		} {
			reader.refused(40301, route, body(avro("Item")))
		}

		writer.register("orders-key", body(`"int"`))
		writer.register("orders-shop.Refund", body(avro("Refund")))
		require.Equal(t, 2, writer.register("item", body(avro("Item"))), "a serializer registers its references")
		writer.refused(40301, "POST /subjects/item/versions", body(avro("Other")))
		writer.refused(42201, "POST /subjects/orders-Order/versions", body(order, refersTo("salaries-value")))
		writer.refused(40301, "DELETE /subjects/orders-key/versions/1", "")

		owner.ok("DELETE /subjects/orders-key", "")
		owner.ok("PUT /config/orders-key", `{"alias":"salaries-value"}`)
		owner.refused(40301, "GET /subjects/orders-key/versions/1", "")
		owner.refused(40301, "PUT /config", `{"compatibility":"NONE"}`)
		owner.refused(40301, "PUT /mode/orders-new", `{"mode":"IMPORT"}`)

		response, err := (&http.Client{Transport: nobody.registry.Inside()}).Get("http://registry.invalid/schemas/ids/1")
		require.NoError(t, err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		require.Contains(t, string(text), "salaries-value")
	})
}

func TestASharedPortIsOpenOnlyWhereKafkasIs(t *testing.T) {
	for _, c := range []struct {
		kafka, called string
		want          int
	}{
		{"localhost", "127.0.0.1", http.StatusOK},
		{"localhost", "192.0.2.1", http.StatusForbidden},
		{"192.0.2.1", "192.0.2.1", http.StatusOK},
		{"192.0.2.1", "192.0.2.2", http.StatusForbidden},
		{"0.0.0.0", "192.0.2.2", http.StatusOK},
	} {
		settings, _, err := config.Load(config.FromMap(map[string]string{"listeners": "PLAINTEXT://" + c.kafka + ":9092"}, "test"))
		require.NoError(t, err)
		local := &net.TCPAddr{IP: net.ParseIP(c.called), Port: 9080}
		request := httptest.NewRequestWithContext(
			context.WithValue(t.Context(), http.LocalAddrContextKey, local), http.MethodGet, "/subjects", nil)
		recorder := httptest.NewRecorder()
		writeReply(recorder, request, struct{}{}, checkAddress(settings, request))
		require.Equal(t, c.want, recorder.Code, "%+v", c)
	}
}
