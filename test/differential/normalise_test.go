//go:build outside

package differential

import (
	"crypto/sha256"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/batch"
)

// The values that stand for no number or text of a reply.
const (
	present = "present"
	absent  = "absent"
	null    = "null"
	empty   = "empty"
	hungUp  = "hangs up"
	answers = "answers"
)

// field is a part of a reply, in a form that does not depend on which broker gave it. The entries of a list are
// children of the struct that has the list, named by what identifies them: "Partitions[3]".
type field struct {
	value    string
	children map[string]*field
}

func (f *field) child(name, value string) *field {
	if f.children == nil {
		f.children = map[string]*field{}
	}
	if f.children[name] == nil {
		f.children[name] = &field{value: value}
	}
	return f.children[name]
}

// aliases names the ids that a broker makes up, in the order in which a script meets them.
type aliases map[string]map[any]string

func (a aliases) of(kind string, id any) string {
	if a[kind] == nil {
		a[kind] = map[any]string{}
	}
	if a[kind][id] == "" {
		a[kind][id] = fmt.Sprintf("%s %d", kind, len(a[kind])+1)
	}
	return a[kind][id]
}

type normaliser struct {
	*client
	ownOnly bool
}

func (n normaliser) reply(response kmsg.Response) *field {
	reply := &field{value: answers}
	n.fill(reply, reflect.ValueOf(response).Elem())
	return reply
}

func (n normaliser) fill(into *field, from reflect.Value) {
	for i := range from.NumField() {
		name, value := from.Type().Field(i).Name, from.Field(i)
		switch {
		case name == "Version":
		case name == "UnknownTags":
			value.Addr().Interface().(*kmsg.Tags).Each(func(tag uint32, _ []byte) { into.child(fmt.Sprintf("UnknownTags[%d]", tag), present) })
		case name == "ErrorMessage":
			if code := from.FieldByName("ErrorCode"); code.IsValid() && !code.IsZero() && !value.IsNil() && !value.Elem().IsZero() {
				into.child(name, present)
			}
		case name == "AbortedTransactions":
			n.fillAborted(into, from.Interface().(kmsg.FetchResponseTopicPartition))
		case name == "RecordBatches" && !value.IsNil():
			n.fillBatches(into, value.Bytes())
		case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
			n.fillList(into, name, value)
		case reflect.Indirect(value).Kind() == reflect.Struct:
			n.fill(into.child(name, present), reflect.Indirect(value))
		default:
			into.child(name, n.scalar(from, name))
		}
	}
}

func (n normaliser) fillList(into *field, name string, list reflect.Value) {
	switch {
	case n.ownOnly: // whether the list has entries depends on other scripts
	case list.IsNil():
		into.child(name, null)
	case list.Len() == 0:
		into.child(name, empty)
	}
	for i := range list.Len() {
		entry := list.Index(i)
		if n.ownOnly && n.belongsToOthers(entry) {
			continue
		}
		identity := n.identity(entry)
		if name == "ConfigSynonyms" { // their order is their precedence
			identity = strconv.Itoa(i)
		}
		label := fmt.Sprintf("%s[%s]", name, identity)
		// A topic that only holds partitions may be split over several entries.
		holder := entry.FieldByName("Partitions").IsValid() && !entry.FieldByName("ErrorCode").IsValid()
		for repeat := 2; !holder && into.children[label] != nil; repeat++ {
			label = fmt.Sprintf("%s[%s #%d]", name, identity, repeat)
		}
		n.fill(into.child(label, present), entry)
	}
}

func (n normaliser) belongsToOthers(entry reflect.Value) bool {
	for _, name := range []string{"Topic", "Group", "TransactionalID", "Name", "User"} {
		if value := reflect.Indirect(entry.FieldByName(name)); value.IsValid() {
			_, notANode := strconv.Atoi(value.String())
			return notANode != nil && !strings.HasPrefix(value.String(), n.prefix)
		}
	}
	return false
}

func (n normaliser) identity(entry reflect.Value) string {
	var parts []string
	if entry.FieldByName("PermissionType").IsValid() || entry.FieldByName("ResourcePatternType").IsValid() { // an ACL, or its pattern
		for _, name := range []string{"ResourceType", "ResourcePatternType", "ResourceName", "Principal", "Host", "Operation", "PermissionType"} {
			if entry.FieldByName(name).IsValid() {
				parts = append(parts, n.scalar(entry, name))
			}
		}
		return strings.Join(parts, " ")
	}
	if entity := entry.FieldByName("Entity"); entity.IsValid() {
		for i := range entity.Len() {
			parts = append(parts, n.scalar(entity.Index(i), "Type")+" "+n.scalar(entity.Index(i), "Name"))
		}
		return strings.Join(slices.Sorted(slices.Values(parts)), " and ")
	}
	if strings.HasSuffix(entry.Type().Name(), "Entity") {
		return n.scalar(entry, "Type")
	}
	for _, name := range []string{
		"Topic", "TopicID", "Partition", "Group", "Name", "ResourceName", "Key", "Feature", "MemberID",
		"TransactionalID", "ProducerID", "FirstOffset", "ApiKey", "NodeID", "ReplicaID", "RelativeOffset", "User", "Mechanism",
	} {
		if value := reflect.Indirect(entry.FieldByName(name)); value.IsValid() && (value.CanInt() || !value.IsZero()) {
			if parts = append(parts, n.scalar(entry, name)); name != "ProducerID" {
				break
			}
		}
	}
	return strings.Join(parts, " at ")
}

// scalar spells a field that is no struct and no list of them.
func (n normaliser) scalar(parent reflect.Value, name string) string {
	value := parent.FieldByName(name)
	if (value.Kind() == reflect.Pointer || value.Kind() == reflect.Slice) && value.IsNil() {
		return null
	}
	switch v := reflect.Indirect(value).Interface().(type) {
	case string:
		return n.text(name, v)
	case []byte:
		return spellBytes(v)
	case [16]byte:
		return n.id(parent, v)
	case []string:
		return strings.ReplaceAll(fmt.Sprint(slices.Sorted(slices.Values(v))), n.prefix, "")
	case []int32:
		return fmt.Sprint(slices.Sorted(slices.Values(v)))
	case int16, int32, int64, uint16:
		return n.number(parent.Type().Name(), name, reflect.ValueOf(v).Convert(reflect.TypeFor[int64]()).Int())
	default:
		return fmt.Sprint(v)
	}
}

func (n normaliser) text(name, text string) string {
	host, _, _ := net.SplitHostPort(n.address)
	switch {
	case text == "":
		return empty
	case strings.Contains(text, n.prefix) && name != "MemberID" && name != "LeaderID":
		return strings.ReplaceAll(text, n.prefix, "")
	case name == "MemberID", name == "LeaderID":
		return n.aliases.of("member", text)
	case name == "Host" && text == host, name == "ClusterID" && text == n.broker.clusterID:
		return "its own"
	case name == "Dir", name == "Documentation":
		return present
	}
	return text
}

func (n normaliser) id(parent reflect.Value, id [16]byte) string {
	if id == [16]byte{} {
		return "none"
	}
	// A topic's name goes into the alias, so that the order of a reply's topics does not matter.
	if name := reflect.Indirect(parent.FieldByName("Topic")); name.IsValid() && !name.IsZero() && n.aliases["topic"][id] == "" {
		n.aliases.of("topic", id)
		n.aliases["topic"][id] = n.aliases.of(n.text("Topic", name.String())+" id", id)
	}
	return n.aliases.of("topic", id)
}

func (n normaliser) number(parent, name string, number int64) string {
	_, port, _ := net.SplitHostPort(n.address)
	ofQuorum := strings.HasPrefix(parent, "DescribeQuorum") && slices.Contains([]string{"LeaderEpoch", "HighWatermark", "LogEndOffset", "Port"}, name)
	switch {
	case strings.HasSuffix(name, "ErrorCode") && number == 0:
		return "NONE"
	case strings.HasSuffix(name, "ErrorCode") && kerr.TypedErrorForCode(int16(number)).Code == int16(number):
		return kerr.TypedErrorForCode(int16(number)).Message
	case name == "ApiKey":
		return requestName(kmsg.Key(number))
	case number <= 0:
	case name == "ProducerID":
		return n.aliases.of("producer", number)
	case name == "SessionID":
		return n.aliases.of("session", number)
	case ofQuorum, name == "TotalBytes", name == "UsableBytes", name == "FinalizedFeaturesEpoch":
		return "positive"
	case name == "Port" && strconv.FormatInt(number, 10) == port:
		return "its own"
	case strings.HasSuffix(name, "Timestamp"), name == "LogAppendTime":
		return n.moment(number)
	}
	return strconv.FormatInt(number, 10)
}

// moment spells a time. Scripts give their records times in the hour before the suite began.
func (n normaliser) moment(millis int64) string {
	switch {
	case millis < n.past:
		return strconv.FormatInt(millis, 10)
	case millis >= n.past+time.Hour.Milliseconds() && millis <= time.Now().UnixMilli():
		return "now"
	}
	return fmt.Sprintf("past+%d", millis-n.past)
}

// fillAborted tells the transactions that begin after a reply's records from those that its reader needs.
func (n normaliser) fillAborted(into *field, p kmsg.FetchResponseTopicPartition) {
	var end int64
	for _, b := range wholeBatches(p.RecordBatches) {
		end = int64(b.End())
	}
	needed := slices.DeleteFunc(slices.Clone(p.AbortedTransactions), func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		if a.FirstOffset >= end {
			into.child(fmt.Sprintf("AbortedLater[%d]", a.FirstOffset), present)
		}
		return a.FirstOffset >= end
	})
	n.fillList(into, "AbortedTransactions", reflect.ValueOf(needed))
}

func wholeBatches(data []byte) (batches []batch.Batch) {
	for b, rest, err := batch.Cut(data); err == nil; b, rest, err = batch.Cut(rest) {
		batches = append(batches, b)
	}
	return batches
}

func (n normaliser) fillBatches(into *field, data []byte) {
	for len(data) > 0 {
		if len(data) < batch.HeaderSize || batch.Batch(data).Size() > int64(len(data)) {
			into.child("PartOfABatch", present)
			return
		}
		b, rest, err := batch.Cut(data)
		require.NoError(n.t, err, n.broker.name)
		n.fillBatch(into.child(fmt.Sprintf("Batches[%d]", b.Start()), present), b)
		data = rest
	}
}

func (n normaliser) fillBatch(into *field, b batch.Batch) {
	into.child("Codec", strconv.Itoa(int(b.Codec())))
	plain, err := b.WithCodec(batch.None)
	require.NoError(n.t, err, n.broker.name)
	var header kmsg.RecordBatch
	require.NoError(n.t, header.ReadFrom(plain))
	for _, name := range []string{"PartitionLeaderEpoch", "Attributes", "LastOffsetDelta", "MaxTimestamp", "ProducerID", "ProducerEpoch", "FirstSequence", "NumRecords"} {
		into.child(name, n.scalar(reflect.ValueOf(header), name))
	}
	for rest := header.Records; len(rest) > 0; {
		var r kmsg.Record
		require.NoError(n.t, r.ReadFrom(rest))
		rest = rest[len(r.AppendTo(nil)):]
		record := into.child(fmt.Sprintf("Records[%d]", header.FirstOffset+int64(r.OffsetDelta)), present)
		record.child("Timestamp", n.moment(header.FirstTimestamp+r.TimestampDelta64))
		record.child("Key", spellBytes(r.Key))
		record.child("Value", spellBytes(r.Value))
		record.child("Headers", fmt.Sprintf("%q", r.Headers))
	}
}

func spellBytes(data []byte) string {
	switch {
	case data == nil:
		return null
	case len(data) == 0:
		return empty
	case len(data) > 64:
		return fmt.Sprintf("%d bytes with SHA-256 %x", len(data), sha256.Sum256(data))
	}
	return strconv.Quote(string(data))
}

// requestName is the name that docs/apis.md gives a request.
func requestName(key kmsg.Key) string { return strings.ReplaceAll(key.Name(), "ID", "Id") }

// errorCodes returns every error code of a reply, zeros included.
func errorCodes(response kmsg.Response) (codes []int16) {
	var visit func(reflect.Value)
	visit = func(v reflect.Value) {
		for i := range v.NumField() {
			switch value := v.Field(i); {
			case v.Type().Field(i).Name == "ErrorCode":
				codes = append(codes, int16(value.Int()))
			case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
				for j := range value.Len() {
					visit(value.Index(j))
				}
			}
		}
	}
	visit(reflect.ValueOf(response).Elem())
	return codes
}
