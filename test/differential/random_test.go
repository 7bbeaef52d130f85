//go:build outside

package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/wire/batch"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random scripts")
	seeds     = flag.Uint64("seeds", 10, "how many random scripts to play")
)

const randomMoves = 400

func randomScripts() (scripts []script) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		scripts = append(scripts, script{name: fmt.Sprint("random-", seed), play: func(c *client) { newMix(c, seed).play() }})
	}
	return scripts
}

// mix makes random moves, at random versions, with a few producers and groups on one topic. About one choice in ten is
// spoilt. It keeps clear of the listed differences that would leave the two brokers in different states.
type mix struct {
	*client
	*rand.Rand
	topic      topic
	idempotent *producer
	// The first transactional producer uses the old flow and the second the new. former holds their earlier selves.
	transactional [2]*producer
	former        [2][]*producer
	// Only the second producer commits for the second group, so that its pending offsets are never overtaken.
	members [2]*member
	when    string
}

func newMix(c *client, seed uint64) *mix {
	m := &mix{client: c, Rand: rand.New(rand.NewPCG(seed, 0)), topic: c.createTopic("t", 2, untiered)}
	m.idempotent = c.initProducer("a producer starts", nil)
	for i := range 2 {
		m.transactional[i] = c.initProducer("a producer starts", new(c.name(fmt.Sprint("txn", i))))
		m.members[i] = c.member(fmt.Sprint("g", i), m.topic.name)
	}
	return m
}

func (m *mix) play() {
	moves := []func(){m.writePlain, m.writeIdempotent, m.read, m.read, m.transact, m.transact, m.transact, m.transact, m.takePart, m.takePart, m.inspect}
	for i := range randomMoves {
		m.when = fmt.Sprintf("a move is random: %s%d", m.prefix, i)
		for key := range kmsg.Key(kmsg.MaxKey + 1) {
			if api, served := m.broker.advertised[key]; served {
				m.versions[key] = m.between(api.MinVersion, api.MaxVersion)
			}
		}
		m.versions[kmsg.Produce] = max(m.versions[kmsg.Produce], firstProduce)
		oneOf(m, moves...)()
	}
}

func oneOf[T any](m *mix, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m *mix) between(least, most int16) int16 { return least + int16(m.IntN(int(most-least+1))) }

func (m *mix) spoilt() bool { return m.IntN(10) == 0 }

func (m *mix) partition() (topic, int32) {
	if m.spoilt() {
		return oneOf(m, m.topic, m.missingTopic()), oneOf[int32](m, -1, 2)
	}
	return m.topic, m.Int32N(2)
}

// offset is in the log or just outside it.
func (m *mix) offset(t topic, index int32) int64 {
	return m.Int64N(max(m.peekOffset(t, index, fixture.Latest), 0)+3) - 1
}

func (m *mix) texts() []string { return []string{"a=1", "two", "b=", "c=4"}[:1+m.IntN(4)] }

func (m *mix) writePlain() {
	t, index := m.partition()
	b := m.compressed(m.records(m.Int64N(1000), m.texts()...), oneOf(m, codecs()...))
	if m.spoilt() {
		b[batch.HeaderSize+m.IntN(len(b)-batch.HeaderSize)] ^= 1
	}
	m.ask(m.when, t.produce(index, b))
}

// send moves a producer's sequence on if the write is taken. It returns where the write began.
func (m *mix) send(p *producer, transactional bool) (index, sequence int32) {
	t, index := m.partition()
	sequence, texts := p.sequences[index], m.texts()
	if m.spoilt() {
		sequence = max(0, sequence+oneOf[int32](m, -4, -2, -1, 1))
	}
	b := m.records(m.Int64N(1000), texts...)
	if b.SetProducer(p.id, p.epoch, sequence); transactional {
		b.SetTransaction(p.id, p.epoch, sequence)
	}
	request := with(t.produce(index, b), func(r *kmsg.ProduceRequest) { r.TransactionID = p.transactionalID })
	if codes := errorCodes(m.ask(m.when, request)); len(codes) > 0 && codes[0] == 0 {
		p.sequences[index] = max(p.sequences[index], sequence+int32(len(texts)))
	}
	return index, sequence
}

func (m *mix) writeIdempotent() {
	p := m.idempotent
	if m.spoilt() {
		p.epoch, p.sequences = p.epoch+1, map[int32]int32{}
	} else if m.spoilt() {
		p = p.but(func(p *producer) { p.epoch = max(0, p.epoch-1) })
	}
	m.send(p, false)
}

func (m *mix) read() {
	t, index := m.partition()
	timestamp := oneOf(m, fixture.Latest, fixture.Earliest, fixture.EarliestLocal, m.past+m.Int64N(1100), m.past+m.Int64N(1100))
	atMost := oneOf[int32](m, 0, 200, 500, 1000)
	from := t.from(index, m.offset(t, index), func(p *fetchPartition) { p.PartitionMaxBytes = atMost })
	requests := []kmsg.Request{fetch(from), fetchCommitted(from), t.listOffsets(index, timestamp), t.listCommitted(index, timestamp)}
	if m.spoilt() {
		requests = []kmsg.Request{t.deleteRecords(index, m.offset(t, index)), t.endOfEpoch(index, m.Int32N(3)-1, m.Int32N(3)-1)}
	}
	m.ask(m.when, oneOf(m, requests...))
}

func (m *mix) transact() {
	which := m.IntN(2)
	for key, lastOld := range map[kmsg.Key]int16{kmsg.Produce: lastOldProduce, kmsg.TxnOffsetCommit: lastOldCommit, kmsg.EndTxn: lastOldEnd} {
		if which == 0 {
			m.versions[key] = min(m.versions[key], lastOld)
		} else {
			m.versions[key] = max(m.versions[key], lastOld+1)
		}
	}
	current := m.transactional[which]
	m.former[which] = append(m.former[which], current.copy())
	p := current
	if m.spoilt() {
		p = m.former[which][max(0, len(m.former[which])-1-m.IntN(8))].copy()
	}
	t, index := m.partition()
	group := m.members[m.IntN(1+which)]
	switch move := m.IntN(12); {
	case move < 5:
		if which == 0 && !m.spoilt() {
			m.ask(m.when, p.adding(m.topic, [][]int32{{0, 1}, {0, 1}, {0}, {1}}[m.IntN(4)]...))
		}
		before := current.copy()
		if index, sequence := m.send(p, true); which == 0 && p.epoch == before.epoch && sequence < before.sequences[index] {
			current.initialise(m.when, 5*patientMillis) // or Kafka might refuse the sequence that does come next
		}
	case move < 7:
		if which == 0 && !m.spoilt() {
			m.ask(m.when, p.addingGroup(group.group))
		}
		m.ask(m.when, p.committing(m.orImpostor(group), t, index, m.Int64N(100)))
	case move < 10:
		p.end(m.when, m.IntN(2) == 0)
	case move < 11:
		current.initialise(m.when, 5*patientMillis)
	default:
		m.transactional[which] = m.initProducer(m.when, current.transactionalID)
	}
}

func (m *mix) orImpostor(genuine *member) *member {
	if !m.spoilt() {
		return genuine
	}
	return genuine.but(oneOf(m,
		func(impostor *member) { impostor.generation++ },
		func(impostor *member) { impostor.id = "stranger" },
		func(impostor *member) { impostor.id, impostor.generation = "", -1 }))
}

// takePart keeps each group to one member, so that no request blocks.
func (m *mix) takePart() {
	genuine := oneOf(m, m.members[:]...)
	who := m.orImpostor(genuine)
	t, index := m.partition()
	switch move := m.IntN(12); {
	case move < 2:
		genuine.join(m.when, "range")
	case move < 3:
		if m.ask(m.when, who.leaving()); who.id == genuine.id {
			genuine.id, genuine.generation = "", -1
		}
	case move < 4:
		m.ask(m.when, oneOf[kmsg.Request](m, deleteOffsets(who.group, t, index), &kmsg.DeleteGroupsRequest{Groups: []string{who.group}}))
	default:
		requests := []kmsg.Request{who.syncing(genuine), who.heartbeat()}
		if genuine == m.members[0] {
			requests = append(requests, who.committing(t, index, m.Int64N(100)))
		}
		m.ask(m.when, oneOf(m, requests...))
	}
}

func (m *mix) inspect() {
	group := oneOf(m, m.members[:]...)
	stable := group == m.members[1] && !m.spoilt()
	m.ask(m.when, oneOf[kmsg.Request](m,
		group.describing(), oneOf(m, m.transactional[:]...).describing(), m.topic.describeProducers(0, 1),
		with(fetchOffsets(group.group, m.topic, 0, 1), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = stable })))
}
