package fault

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Refuse takes the parts that get an error out of the request, and returns the
// reply to them, or nil if there are none. If a rest is left, the caller serves it
// and joins the two replies with Merge.
func (v *Verdict) Refuse() (refusal kmsg.Response, hasRest bool) {
	if v.refusals == nil {
		return nil, true
	}
	request, api := v.request.Message, v.request.api
	refusal = request.ResponseKind()
	answer := reflect.ValueOf(refusal).Elem()
	setDefaults(answer)
	refusal.SetVersion(request.GetVersion())
	if api.IsRefusedInPlace {
		for _, e := range v.refusals {
			if api.isTopLevel(e.kind, request.GetVersion()) {
				setError(answer, e.failure())
				return refusal, false
			}
		}
		return nil, true
	}
	root, subject := v.request.root()
	_, hasRest = v.refuse(root, subject, answer)
	if api.FitRefusal != nil {
		api.FitRefusal(refusal)
	}
	return refusal, hasRest
}

// refuse fills in the answer to a part. An error goes to every level that it
// covers, since which of them a client reads depends on the version.
func (v *Verdict) refuse(part reflect.Value, subject Subject, answer reflect.Value) (isHit, hasRest bool) {
	if err := v.ErrorFor(subject); err != nil {
		setError(answer, err)
		isHit = true
	}
	isLeaf := true
	for l, itemAnswerType := range listsOf(part.Type(), answer.Type()) {
		items, answers, kept := part.FieldByName(l.asked), answer.FieldByName(l.answered), 0
		for _, item := range items.Seq2() {
			itemAnswer := answer
			if l.answered != "" {
				itemAnswer = newAnswer(itemAnswerType, item, l)
			}
			itemIsHit, itemHasRest := v.refuse(item, v.request.narrow(subject, item, l), itemAnswer)
			if itemIsHit && l.answered != "" {
				answers.Set(reflect.Append(answers, itemAnswer))
			}
			if itemHasRest {
				items.Index(kept).Set(item)
				kept++
			}
			isLeaf, isHit = false, isHit || itemIsHit
		}
		items.SetLen(kept)
		hasRest = hasRest || kept > 0
	}
	return isHit, hasRest || isLeaf && !isHit
}

// identities are the fields by which an answer says which item it is for.
var identities = [...]string{
	"Topic", "TopicID", "Partition", "Group", "GroupID", "TransactionalID", "ProducerID",
	"ResourceType", "ResourceName", "Entity",
}

// newAnswer returns an answer that names an item of l and says nothing else.
func newAnswer(answerType reflect.Type, item reflect.Value, l list) reflect.Value {
	answer := reflect.New(answerType).Elem()
	setDefaults(answer)
	if item.Kind() != reflect.Struct {
		assign(answer.FieldByName(l.key), item)
		return answer
	}
	for _, name := range identities {
		assign(answer.FieldByName(name), item.FieldByName(name))
	}
	assign(answer.FieldByName("User"), item.FieldByName("Name"))
	return answer
}

// setDefaults adds to kmsg's defaults the fields in which zero would pass for a result.
func setDefaults(answer reflect.Value) {
	answer.Addr().Interface().(interface{ Default() }).Default()
	for _, name := range [...]string{"Offset", "StartOffset", "LowWatermark", "LeaderEpoch", "NodeID", "Port"} {
		if field := answer.FieldByName(name); field.IsValid() {
			field.SetInt(-1)
		}
	}
}

func setError(answer reflect.Value, err error) {
	assign(answer.FieldByName("ErrorCode"), reflect.ValueOf(protocol.Code(err)))
	assign(answer.FieldByName("ErrorMessage"), reflect.ValueOf(protocol.Message(err)))
}

// assign copies between fields that are nullable or not, and does nothing if
// either is missing.
func assign(to, from reflect.Value) {
	switch from = reflect.Indirect(from); {
	case !to.IsValid() || !from.IsValid():
	case to.Kind() == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		to.Elem().Set(from)
	case to.Kind() == reflect.Slice:
		for _, item := range from.Seq2() {
			to.Set(reflect.Append(to, item.Convert(to.Type().Elem())))
		}
	default:
		to.Set(from)
	}
}

// Merge adds a refusal to the reply to the rest of its request.
func Merge(served, refusal kmsg.Response) {
	merge(reflect.ValueOf(served).Elem(), reflect.ValueOf(refusal).Elem())
}

func merge(served, refusal reflect.Value) {
	for field, refused := range refusal.Fields() {
		if !holdsErrors(field.Type) {
			continue
		}
		answers := served.FieldByIndex(field.Index)
		for _, item := range refused.Seq2() {
			if same, ok := findPartlyServed(answers, item); ok {
				merge(same, item)
			} else {
				answers.Set(reflect.Append(answers, item))
			}
		}
	}
}

// findPartlyServed finds the answer for the topic or group of which a refusal
// holds some parts, because clients expect each to be listed once.
func findPartlyServed(answers, refusal reflect.Value) (reflect.Value, bool) {
	if code := refusal.FieldByName("ErrorCode"); code.IsValid() && !code.IsZero() {
		return reflect.Value{}, false
	}
search:
	for _, answer := range answers.Seq2() {
		for _, name := range identities {
			id := refusal.FieldByName(name)
			if id.IsValid() && !id.IsZero() &&
				!reflect.DeepEqual(id.Interface(), answer.FieldByName(name).Interface()) {
				continue search
			}
		}
		return answer, true
	}
	return reflect.Value{}, false
}
