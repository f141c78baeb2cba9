package differential

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// clockWindow is how close to now a number must be to count as a clock reading.
const clockWindow = 30 * time.Minute

// idKinds names the fields whose values each cluster makes up. Each value is
// replaced by its rank of first appearance, so equal ids must stay equal and
// distinct ones distinct. The values that mean "none" are kept.
var idKinds = map[string]string{
	"MemberID": "member", "LeaderID": "member", "ProducerID": "producer", "SessionID": "session",
	"SubscriptionID": "subscription",
	"ClusterID":      "cluster", "Host": "host", "Port": "port", "Dir": "directory",
}

// isWording reports whether a field holds text for people, which Klamm words its own way.
func isWording(name string) bool {
	return strings.HasSuffix(name, "ErrorMessage") || name == "Documentation" || name == "StatusDetail"
}

// normalizer hides only what must differ between two clusters: ids, addresses and clocks.
type normalizer struct {
	prefix  string
	aliases map[string]string
	ranks   map[string]map[string]int
}

func newNormalizer(tr *suite.Transcript) *normalizer {
	n := &normalizer{prefix: tr.Prefix, aliases: tr.Aliases, ranks: map[string]map[string]int{}}
	// Lists come in any order, so ids are ranked first where they stand alone.
	for _, e := range tr.Exchanges {
		if e.Response == nil {
			continue
		}
		for field, value := range reflect.ValueOf(e.Response).Elem().Fields() {
			if value = reflect.Indirect(value); value.IsValid() && field.Name != "LeaderID" && idKinds[field.Name] != "" {
				n.scalar(field.Name, value)
			}
		}
	}
	return n
}

func (n *normalizer) scalar(name string, v reflect.Value) string {
	switch {
	case v.Kind() == reflect.String:
		return n.text(name, v.String())
	case v.Kind() == reflect.Array:
		return n.uuid(v.Interface().([16]byte))
	case v.CanInt():
		return n.number(name, v.Int())
	}
	return fmt.Sprint(v.Interface())
}

func (n *normalizer) text(name, value string) string {
	if kind := idKinds[name]; kind != "" && value != "" {
		return n.rank(kind, value)
	}
	if alias, ok := n.aliases[value]; ok {
		value = alias
	}
	return strconv.Quote(strings.ReplaceAll(value, n.prefix, ""))
}

func (n *normalizer) uuid(id [16]byte) string {
	if id == [16]byte{} {
		return "no id"
	}
	if alias, ok := n.aliases[string(id[:])]; ok {
		return "<" + strings.TrimPrefix(alias, n.prefix) + ">"
	}
	return n.rank("uuid", string(id[:]))
}

func (n *normalizer) number(name string, value int64) string {
	text := strconv.FormatInt(value, 10)
	switch {
	case strings.HasSuffix(name, "ErrorCode") && value != 0:
		return fmt.Sprintf("%s (%d)", kerr.TypedErrorForCode(int16(value)).Message, value)
	case name == "ProducerID" && value >= 0, (name == "SessionID" || name == "SubscriptionID") && value != 0:
		return n.rank(idKinds[name], text)
	case name == "ControllerID" && value >= 0:
		return "<any broker>" // Kafka picks one at random for each reply.
	case name == "Port" && value > 0:
		return "<port>"
	case time.Since(time.UnixMilli(value)).Abs() < clockWindow:
		return "<now>"
	}
	return text
}

func (n *normalizer) rank(kind, value string) string {
	if n.ranks[kind] == nil {
		n.ranks[kind] = map[string]int{}
	}
	ranks := n.ranks[kind]
	if ranks[value] == 0 {
		ranks[value] = len(ranks) + 1
	}
	return fmt.Sprintf("<%s %d>", kind, ranks[value])
}
