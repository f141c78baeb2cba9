package registry

import (
	"net/http"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/broker/registry/schema"
)

// route returns a value for JSON, a rawText, or nil for no content.
type route func(*call) (any, error)

func newRoutes() *http.ServeMux {
	mux, hasPath := http.NewServeMux(), map[string]bool{}
	for pattern, answer := range map[string]route{
		"GET /{$}":            describeRoot,
		"POST /{$}":           describeRoot,
		"GET /v1/metadata/id": describeCluster,
		"GET /schemas/types":  listFormats,

		"GET /subjects":                                           listSubjects,
		"POST /subjects/{subject}":                                lookUp,
		"DELETE /subjects/{subject}":                              deleteSubject,
		"GET /subjects/{subject}/metadata":                        getLatestWithMetadata,
		"GET /subjects/{subject}/versions":                        listVersions,
		"POST /subjects/{subject}/versions":                       register,
		"GET /subjects/{subject}/versions/{version}":              getVersion,
		"DELETE /subjects/{subject}/versions/{version}":           deleteVersion,
		"GET /subjects/{subject}/versions/{version}/schema":       textOf(getVersion),
		"GET /subjects/{subject}/versions/{version}/referencedby": listReferrers,

		"GET /schemas":                   listSchemas,
		"GET /schemas/ids/{id}":          getByID,
		"GET /schemas/ids/{id}/schema":   textOf(getByID),
		"GET /schemas/ids/{id}/subjects": listSubjectsOfID,
		"GET /schemas/ids/{id}/versions": listVersionsOfID,
		"GET /schemas/guids/{guid}":      getByGUID,
		"GET /schemas/guids/{guid}/ids":  listIDsOfGUID,

		"POST /compatibility/subjects/{subject}/versions":           checkCompatibility,
		"POST /compatibility/subjects/{subject}/versions/{version}": checkCompatibility,

		"GET /config":              getConfig,
		"PUT /config":              setConfig,
		"DELETE /config":           deleteConfig,
		"GET /config/{subject}":    getConfig,
		"PUT /config/{subject}":    setConfig,
		"DELETE /config/{subject}": deleteConfig,

		"GET /mode":              getMode,
		"PUT /mode":              setMode,
		"DELETE /mode":           deleteMode,
		"GET /mode/{subject}":    getMode,
		"PUT /mode/{subject}":    setMode,
		"DELETE /mode/{subject}": deleteMode,

		"GET /contexts":              listContexts,
		"DELETE /contexts/{context}": deleteContext,
	} {
		mux.Handle(pattern, answer)
		if _, path, _ := strings.Cut(pattern, " "); !hasPath[path] {
			hasPath[path] = true
			mux.Handle(path, route(refuseMethod))
		}
	}
	return mux
}

// ServeHTTP leaves its answer in the call.
func (answer route) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	c := request.Context().Value(callKey{}).(*call)
	c.request = request
	c.reply, c.err = answer(c)
}

func refuseMethod(*call) (any, error) {
	return nil, catalog.Errorf(http.StatusMethodNotAllowed, "HTTP 405 Method Not Allowed")
}

func describeRoot(*call) (any, error) { return struct{}{}, nil }

func listFormats(*call) (any, error) {
	return []schema.Format{schema.JSON, schema.Protobuf, schema.Avro}, nil
}

func describeCluster(c *call) (any, error) {
	clusters := map[string]string{"kafka-cluster": c.clusterID, "schema-registry-cluster": "schema-registry"}
	return map[string]any{"id": "", "scope": map[string]any{"path": []string{}, "clusters": clusters}}, nil
}
