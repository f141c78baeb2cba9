package controller

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	minISRSetting          = "min.insync.replicas"
	uncleanElectionSetting = "unclean.leader.election.enable"
	maxConfigValueBytes    = math.MaxInt16 // the longest string that every version of DescribeConfigs can carry
)

type configOp = kmsg.IncrementalAlterConfigsRequestResourceConfig

// configChange is what either way of altering settings asks for one resource.
type configChange struct {
	resource metadata.Resource
	ops      []configOp
	replace  bool // drop the settings that ops does not mention
}

func (d *decision) alterConfigs(req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	changes := make([]configChange, len(req.Resources))
	for at, r := range req.Resources {
		changes[at] = configChange{
			resource: metadata.Resource{Type: r.ResourceType, Name: r.ResourceName}, replace: true,
		}
		for _, config := range r.Configs {
			changes[at].ops = append(changes[at].ops, configOp{
				Name: config.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: config.Value,
			})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, result := range d.changeConfigs(changes, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return resp
}

func (d *decision) incrementalAlterConfigs(
	req *kmsg.IncrementalAlterConfigsRequest,
) *kmsg.IncrementalAlterConfigsResponse {
	changes := make([]configChange, len(req.Resources))
	for at, r := range req.Resources {
		changes[at] = configChange{
			resource: metadata.Resource{Type: r.ResourceType, Name: r.ResourceName}, ops: r.Configs,
		}
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	resp.Resources = d.changeConfigs(changes, req.ValidateOnly)
	return resp
}

func (d *decision) changeConfigs(
	changes []configChange, validateOnly bool,
) []kmsg.IncrementalAlterConfigsResponseResource {
	var results []kmsg.IncrementalAlterConfigsResponseResource
	var records []metadata.Record
	mentions := occurrences(changes, func(c configChange) metadata.Resource { return c.resource })
	subscriptions := subscriptionRoom{image: d.image}
	for _, change := range changes {
		result := kmsg.NewIncrementalAlterConfigsResponseResource()
		result.ResourceType, result.ResourceName = change.resource.Type, change.resource.Name
		if change.resource.IsLevel1Seed() && !validateOnly {
			d.recordLevel1Seed(change)
			results = append(results, result)
			continue
		}
		configs, err := d.changedConfigs(change)
		if mentions[change.resource] > 1 {
			err = protocol.Errorf(kerr.InvalidRequest, "the request names the resource more than once")
		}
		if err == nil {
			err = subscriptions.take(change.resource, configs)
		}
		if err == nil && !validateOnly {
			records = append(records, configRecords(change.resource, d.image.Configs(change.resource), configs)...)
		}
		result.ErrorCode, result.ErrorMessage = protocol.Code(err), protocol.Message(err)
		results = append(results, result)
	}
	before := d.image
	d.apply(records...)
	for _, topic := range d.topicsWithNewElectionRules(records) {
		d.followElectionRules(topic, before)
	}
	return results
}

// changedConfigs returns the whole set that a resource would have.
func (d *decision) changedConfigs(change configChange) (map[string]string, error) {
	r := change.resource
	if err := checkOps(change.ops); err != nil {
		return nil, err
	}
	if err := checkResourceName(r); err != nil {
		return nil, err
	}
	configs := map[string]string{}
	if !change.replace {
		maps.Copy(configs, d.image.Configs(r))
	}
	for _, op := range change.ops {
		if err := d.runOp(r, op, configs); err != nil {
			return nil, err
		}
	}
	if err := d.checkConfigs(r, configs); err != nil {
		return nil, err
	}
	if err := d.checkMinISRScope(change, configs); err != nil {
		return nil, err
	}
	return configs, cmp.Or(d.checkExists(r), checkStaysCompacted(r, d.image.Configs(r), configs))
}

func checkOps(ops []configOp) error {
	mentions := occurrences(ops, func(op configOp) string { return op.Name })
	for _, op := range ops {
		switch {
		case mentions[op.Name] > 1:
			return protocol.Errorf(kerr.InvalidRequest, "the request changes %q more than once", op.Name)
		case op.Value == nil && op.Op != kmsg.IncrementalAlterConfigOpDelete:
			return protocol.Errorf(kerr.InvalidRequest, "the setting %q has a null value", op.Name)
		}
	}
	return nil
}

func checkResourceName(r metadata.Resource) error {
	switch r.Type {
	case kmsg.ConfigResourceTypeTopic:
		if r.Name == "" {
			return protocol.Errorf(kerr.InvalidRequest, "name a topic; defaults for all topics are broker settings")
		}
		return protocol.ValidateTopicName(r.Name)
	case kmsg.ConfigResourceTypeGroupConfig:
		if r.Name == "" {
			return protocol.Errorf(kerr.InvalidRequest, "name a group; defaults for all groups are broker settings")
		}
		return nil
	case kmsg.ConfigResourceTypeClientMetrics:
		if r.Name == "" {
			return protocol.Errorf(kerr.InvalidRequest, "name a subscription")
		}
		return nil
	case kmsg.ConfigResourceTypeBroker:
		if _, ok := parseBrokerID(r.Name); !ok && r.Name != "" {
			return protocol.Errorf(kerr.InvalidRequest, "%q is not a broker id", r.Name)
		}
		return nil
	default:
		return protocol.Errorf(kerr.InvalidRequest, "resources of type %d have no settings that can be changed", r.Type)
	}
}

// parseBrokerID accepts only the one spelling under which a broker looks up its settings.
func parseBrokerID(name string) (int32, bool) {
	id, err := strconv.ParseUint(name, 10, 31)
	return int32(id), err == nil && strconv.FormatUint(id, 10) == name
}

func (d *decision) checkExists(r metadata.Resource) error {
	if r.Type == kmsg.ConfigResourceTypeTopic && d.image.Topic(r.Name) == nil {
		return unknownTopic(r.Name)
	}
	if id, ok := parseBrokerID(r.Name); ok && r.Type == kmsg.ConfigResourceTypeBroker && d.image.Broker(id) == nil {
		return notRegistered(id)
	}
	return nil
}

func (d *decision) runOp(r metadata.Resource, op configOp, configs map[string]string) error {
	switch op.Op {
	case kmsg.IncrementalAlterConfigOpSet:
		configs[op.Name] = *op.Value
	case kmsg.IncrementalAlterConfigOpDelete:
		delete(configs, op.Name)
	case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
		if !d.options.Policy.IsListConfig(r, op.Name) {
			return protocol.Errorf(kerr.InvalidConfig, "%q is not a list, so it can only be set or deleted", op.Name)
		}
		if err := checkValueSize(op.Name, *op.Value); err != nil {
			return err
		}
		current, isSet := configs[op.Name]
		if !isSet {
			current = d.options.Policy.ListConfigDefault(d.image, r, op.Name)
		}
		configs[op.Name] = changeList(current, *op.Value, op.Op == kmsg.IncrementalAlterConfigOpAppend)
	default:
		return protocol.Errorf(kerr.InvalidRequest, "%d is not an operation on a setting", op.Op)
	}
	return nil
}

func changeList(list, operands string, add bool) string {
	isComma := func(c rune) bool { return c == ',' }
	items := strings.FieldsFunc(list, isComma)
	for operand := range strings.FieldsFuncSeq(operands, isComma) {
		if at := slices.Index(items, operand); add && at < 0 {
			items = append(items, operand)
		} else if !add && at >= 0 {
			items = slices.Delete(items, at, at+1)
		}
	}
	return strings.Join(items, ",")
}

func (d *decision) checkConfigs(r metadata.Resource, configs map[string]string) error {
	for name, value := range configs {
		if err := checkValueSize(name, value); err != nil {
			return err
		}
	}
	return cmp.Or(d.options.Policy.ValidateConfigs(r, configs), d.checkImport(r, configs))
}

func checkValueSize(name, value string) error {
	if len(value) > maxConfigValueBytes {
		return protocol.Errorf(kerr.InvalidConfig,
			"the value of %q has %d bytes; the limit is %d", name, len(value), maxConfigValueBytes)
	}
	return nil
}

func configRecords(r metadata.Resource, before, after map[string]string) []metadata.Record {
	var records []metadata.Record
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[name]; !stays {
			records = append(records, &metadata.ConfigRecord{Resource: r, Name: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, was := before[name]; !was || old != after[name] {
			records = append(records, &metadata.ConfigRecord{Resource: r, Name: name, Value: new(after[name])})
		}
	}
	return records
}
