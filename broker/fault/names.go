package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/spelling"
)

// Name is the name of an API or an error, or its number. Case, dashes and
// underscores do not matter.
type Name string

// UnmarshalJSON accepts a string or a number.
func (n *Name) UnmarshalJSON(data []byte) error {
	if _, err := strconv.Atoi(string(data)); err == nil {
		*n = Name(data)
		return nil
	}
	if json.Unmarshal(data, (*string)(n)) != nil {
		return fmt.Errorf("%.40s is neither a name nor a whole number", data)
	}
	return nil
}

func (n Name) folded() string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(string(n)))
}

// IsNode reports whether a client id is one with which brokers call each other.
func IsNode(clientID string) bool {
	return clientID == "klamm-node" || strings.HasPrefix(clientID, "klamm-broker-")
}

func findAPI(name Name, served map[kmsg.Key]*API) (*API, error) {
	var known []string
	for key, api := range served {
		spellings := []Name{Name(key.Name())}
		if api.KafkaName != "" {
			spellings = append(spellings, api.KafkaName)
		}
		for _, usual := range spellings {
			if usual.folded() == name.folded() || string(name) == strconv.Itoa(int(key)) {
				return api, nil
			}
			known = append(known, string(usual))
		}
	}
	return nil, fmt.Errorf("this broker serves no API %.60q; %s", name, suggest(name, known, "Produce"))
}

// findError accepts any number, so that a client can be shown a code that it
// does not know.
func findError(name Name) (*kerr.Error, Name, error) {
	number, err := strconv.ParseInt(string(name), 10, 16)
	isNumber := err == nil
	if isNumber && number == 0 || name.folded() == "none" {
		return nil, "", errors.New("the error code 0 means success")
	}
	const highestCode = 255 // well above Kafka's
	var known []string
	for code := int16(-1); code <= highestCode; code++ {
		kind := kerr.TypedErrorForCode(code)
		if kind == nil || kind.Code != code {
			continue
		}
		usual := Name(kind.Message)
		if kind == kerr.NotLeaderForPartition {
			usual = "NOT_LEADER_OR_FOLLOWER" // Kafka has renamed it
		}
		isNamed := name.folded() == usual.folded() || name.folded() == Name(kind.Message).folded()
		if isNumber && number == int64(code) || !isNumber && isNamed {
			return kind, usual, nil
		}
		known = append(known, string(usual))
	}
	if isNumber {
		return &kerr.Error{Message: string(name), Code: int16(number)}, name, nil
	}
	return nil, "", fmt.Errorf("there is no error %.60q; %s", name, suggest(name, known, "NOT_LEADER_OR_FOLLOWER"))
}

func suggest(name Name, known []string, example string) string {
	if best := spelling.Nearest(string(name), slices.Values(known)); best != "" {
		return fmt.Sprintf("did you mean %s?", best)
	}
	return fmt.Sprintf("give a name such as %s, or its number", example)
}
