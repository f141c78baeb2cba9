package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/replica/metadata"
)

// checkImport lets a topic be imported only where every leader knows to refuse other writes to it.
func (d *decision) checkImport(r metadata.Resource, configs map[string]string) error {
	switch _, isSet := configs[imported.Setting]; {
	case !isSet || r.Type != kmsg.ConfigResourceTypeTopic:
		return nil
	case protocol.IsInternalTopic(r.Name):
		return protocol.Errorf(kerr.InvalidConfig, "the internal topic %s cannot be imported", r.Name)
	case d.image.Level() < metadata.Level2:
		return protocol.Errorf(kerr.InvalidConfig, "nothing can be imported until every node has been upgraded")
	}
	return nil
}
