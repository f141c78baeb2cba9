// Package api answers Kafka's requests: it is what KafkaApis is in Kafka. Each API has one file, named
// for it, which says what each version changed, registers the API and holds its handler. Read
// heartbeat.go first, then produce.go and fetch.go.
//
// A handler authorizes, calls the replica, coordinator or controller that decides, and fits the answer
// to the request's version. The other files are what the handlers share:
//
//   - registry.go: what a registration says of an API. Nothing else singles an API out.
//   - connection.go: the way of a request from its frame to its handler.
//   - call.go: what a handler is given. Its parts are in principal.go, quota.go,
//     addresses.go, count.go and faults.go.
//   - backend.go and fitted_defaults.go: the rest of the broker, and its view of the cluster.
//   - limits.go and weigh.go: how much memory a request may cost.
//   - forward.go, claims.go, groups.go, share_state.go, tokens.go and transactions.go: helpers
//     for one family of APIs each.
//
// Three changes recur in the lists of versions:
//
//   - "Throttle time" is a field of the response that says how long a quota holds the client back (KIP-124).
//   - "Answers before throttling" leaves the waiting to the client, where the response used to be late (KIP-219).
//   - "Flexible" is the encoding with compact lengths and optional tagged fields (KIP-482).
//
// It is not offered to other programs.
package api
