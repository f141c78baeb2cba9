package metadata

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ConfigsOfType yields the name and settings of each resource of one type that has any, by name.
func (m *Image) ConfigsOfType(kind kmsg.ConfigResourceType) iter.Seq2[string, map[string]string] {
	return func(yield func(string, map[string]string) bool) {
		m.configs.from(Resource{Type: kind}.key())(func(key string, configs map[string]string) bool {
			r := resourceOf(key)
			return r.Type == kind && yield(r.Name, configs)
		})
	}
}
