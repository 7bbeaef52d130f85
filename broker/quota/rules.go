// Package quota shares a node between its clients: Kafka's quotas per user, client id and address, and the limits on
// connections. It decides how long a client must wait, and leaves the waiting to the caller.
package quota

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/metadata/model"
	"varve/wire/kafka"
)

// Kind is something that a client can be held to a rate of.
type Kind int

// The kinds. All but the last two are set for users and client ids.
const (
	// Produce, Fetch and ColdRead count bytes. What is served from the archive counts as both of the last two.
	Produce Kind = iota
	Fetch
	ColdRead
	// RequestTime counts seconds.
	RequestTime
	// ProducerIDs is held to a setting, for each user.
	ProducerIDs
	connections
	kinds
)

// String returns the key by which a quota of the kind is set.
func (k Kind) String() string {
	return [kinds]string{"producer_byte_rate", "consumer_byte_rate", "cold_read_byte_rate", "request_percentage",
		"producer_id_rate", "connection_creation_rate"}[k]
}

// CheckEntity refuses, with INVALID_REQUEST, an entity that no client could be.
func CheckEntity(e model.QuotaEntity) error {
	var none model.QuotaName
	empty := model.QuotaName{Named: true}
	switch {
	case e == model.QuotaEntity{}:
		return kafka.Errorf(kerr.InvalidRequest, "a quota needs a user, a client id or an ip")
	case e.User == empty || e.ClientID == empty || e.IP == empty:
		return kafka.Errorf(kerr.InvalidRequest, "a name in a quota cannot be empty")
	case e.IP != none && (e.User != none || e.ClientID != none):
		return kafka.Errorf(kerr.InvalidRequest, "a quota for an ip cannot also name a user or a client id")
	}
	if _, err := netip.ParseAddr(e.IP.Name); e.IP.Named && err != nil {
		return kafka.Errorf(kerr.InvalidRequest, "%.80q is not an IP address", e.IP.Name)
	}
	return model.CheckQuota(model.Quota{Entity: e})
}

// CheckValue refuses, with INVALID_REQUEST, a key that the entity cannot have or a value that the key cannot.
func CheckValue(e model.QuotaEntity, key string, value float64) error {
	keys := []string{Produce.String(), Fetch.String(), ColdRead.String(), RequestTime.String()}
	if e.IP != (model.QuotaName{}) {
		keys = []string{connections.String()}
	}
	switch {
	case !slices.Contains(keys, key):
		return kafka.Errorf(kerr.InvalidRequest, "%.80q is no quota for this entity, which can have: %s", key, strings.Join(keys, ", "))
	case !(value > 0 && value <= math.MaxInt64):
		return kafka.Errorf(kerr.InvalidRequest, "%s must be above 0 and below 2^63, not %v", key, value)
	case key != RequestTime.String() && value != math.Trunc(value):
		return kafka.Errorf(kerr.InvalidRequest, "%s must be a whole number, not %v", key, value)
	}
	return nil
}

// rules is the quotas of one image. A rate of 0 is none.
type rules struct {
	revision int64
	rates    map[model.QuotaEntity][kinds]float64
}

func newRules(image *model.Image) *rules {
	r := &rules{revision: image.QuotasRevision(), rates: map[model.QuotaEntity][kinds]float64{}}
	for quota := range image.Quotas() {
		var rates [kinds]float64
		for kind := range kinds {
			rates[kind] = max(quota.Values[kind.String()], 0)
		}
		rates[RequestTime] /= 100
		entity := quota.Entity
		if address, err := netip.ParseAddr(entity.IP.Name); err == nil {
			entity.IP.Name = address.Unmap().String()
		}
		r.rates[entity] = rates
	}
	return r
}

// share is a rate, and whom a client has it in common with: those of the same user, the same client id, or both.
type share struct {
	rate             float64
	byUser, byClient bool
}

// shares applies Kafka's precedence to each kind on its own: first by user, named before default before none, and
// then likewise by client id.
func (r *rules) shares(user, clientID string) (found [kinds]share) {
	if len(r.rates) == 0 {
		return found
	}
	var none model.QuotaName
	for _, u := range [...]model.QuotaName{{Named: true, Name: user}, {Default: true}, none} {
		for _, c := range [...]model.QuotaName{{Named: true, Name: clientID}, {Default: true}, none} {
			for kind, rate := range r.rates[model.QuotaEntity{User: u, ClientID: c}] {
				if found[kind].rate == 0 && rate > 0 {
					found[kind] = share{rate, u != none, c != none}
				}
			}
		}
	}
	return found
}

func (r *rules) connectionRate(address string) float64 {
	if rate := r.rates[model.QuotaEntity{IP: model.QuotaName{Named: true, Name: address}}][connections]; rate > 0 {
		return rate
	}
	return r.rates[model.QuotaEntity{IP: model.QuotaName{Default: true}}][connections]
}
