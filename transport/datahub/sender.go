package datahub

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// rememberedAspects covers about 80,000 tasks. Past it, the least used are sent again.
const rememberedAspects = 500_000

// sink is one way into DataHub. write answers as transport.Sender's Send does.
type sink interface {
	write(ctx context.Context, batch []proposal) []transport.Result
	Limits() transport.Limits
	Check(ctx context.Context) error
	Close() error
}

// Memory keeps short texts across restarts. An absent key reads as "".
type Memory interface {
	Recall(ctx context.Context, keys []string) (map[string]string, error)
	Remember(ctx context.Context, texts map[string]string) error
}

// Sender passes on the proposals that tell DataHub something new. Set its
// fields before the first batch.
type Sender struct {
	// Memory, if set, holds the owners and tags that the agent has added, so
	// that it can take back those that leave a DAG.
	Memory Memory
	// Log gets every proposal that leaves, at the debug level.
	Log zerolog.Logger

	sink sink
	seed maphash.Seed
	sent *lru.Cache[uint64, revision]
	// failing is set while the last write did not get through.
	failing atomic.Bool
}

// revision is what DataHub has of one aspect.
type revision struct {
	digest   uint64
	observed int64
}

func newSender(to sink) *Sender {
	sent, _ := lru.New[uint64, revision](rememberedAspects) // The size is valid.
	return &Sender{sink: to, seed: maphash.MakeSeed(), sent: sent, Log: zerolog.Nop()}
}

// Forget has every aspect sent once more. Call it when another agent may have
// been writing.
func (s *Sender) Forget() { s.sent.Purge() }

// entry is a message on its way.
type entry struct {
	proposal
	place int
	// key is 0 for what belongs to one run, and so is never left out.
	key      uint64
	revision revision
	// members is what Memory is to hold once a patch has arrived.
	members *string
}

// Send implements transport.Sender.
func (s *Sender) Send(ctx context.Context, batch []lineage.Message) []transport.Result {
	results := make([]transport.Result, len(batch))
	// Only a real write shows that an outage is over.
	news, repeats := s.sift(batch, results, s.failing.Load() && len(batch) == 1)
	news, err := s.addRemovals(ctx, news, results)
	if err == nil && len(news) == 0 && s.failing.Load() {
		err = transport.Blameless(s.sink.Check(ctx))
	}
	if err != nil {
		return transport.All(batch, transport.ResultOf(err))
	}
	if len(news) > 0 {
		s.write(ctx, news, results)
	}
	for _, repeat := range repeats {
		if results[repeat.place] = results[repeat.original]; results[repeat.place].Outcome == transport.Retry {
			results[repeat.place].Err = transport.ErrNotTried
		}
	}
	return results
}

// repeat is a message that an earlier one of its batch makes needless.
type repeat struct{ place, original int }

// sift settles the messages that say nothing new, or something out of date, as
// a backfill's do beside a live run.
func (s *Sender) sift(batch []lineage.Message, results []transport.Result, resend bool) (news []entry, repeats []repeat) {
	ahead := map[uint64]int{}
	for place, message := range batch {
		p, err := parseProposal(message)
		if err != nil {
			results[place] = transport.ResultOf(transport.Fail(transport.Reject, err))
			continue
		}
		e := entry{proposal: p, place: place}
		if p.aspect == "operation" || entityType(p.urn) == "dataProcessInstance" {
			news = append(news, e)
			continue
		}
		e.key, e.revision = maphash.Comparable(s.seed, [2]string{p.urn, p.aspect}), revision{maphash.Bytes(s.seed, p.value), p.observed}
		known, isKnown := s.sent.Get(e.key)
		i, isAhead := ahead[e.key]
		if isAhead {
			known, isKnown = news[i].revision, true
		}
		same := known.digest == e.revision.digest
		if !isKnown || same && resend || !same && p.observed >= known.observed {
			ahead[e.key], news = len(news), append(news, e)
			continue
		}
		if known.observed = max(known.observed, p.observed); isAhead {
			news[i].revision, repeats = known, append(repeats, repeat{place, news[i].place})
		} else {
			s.sent.Add(e.key, known)
			results[place] = transport.ResultOf(nil)
		}
	}
	return news, repeats
}

func memoryKey(p proposal) string { return p.aspect + " " + p.urn }

// addRemovals has each patch take back what an earlier one added and it does
// not, and settles the patches that are left with nothing to do.
func (s *Sender) addRemovals(ctx context.Context, news []entry, results []transport.Result) (kept []entry, err error) {
	var keys []string
	for _, e := range news {
		if e.patch {
			keys = append(keys, memoryKey(e.proposal))
		}
	}
	added := map[string]string{}
	if s.Memory != nil && keys != nil {
		if added, err = s.Memory.Recall(ctx, keys); err != nil {
			return nil, fmt.Errorf("recall the owners and tags sent: %w", err)
		}
	}
	for _, e := range news {
		if e.patch {
			list, key := sharedLists[e.aspect], memoryKey(e.proposal)
			members := list.members(e.value)
			if now := strings.Join(members, "\n"); now != added[key] {
				former := slices.DeleteFunc(strings.Split(added[key], "\n"), func(urn string) bool { return urn == "" })
				if e.value, err = asciiJSON(list.patch(members, former)); err != nil {
					return nil, err
				}
				e.members, added[key] = &now, now
			} else if now == "" {
				s.sent.Add(e.key, e.revision)
				results[e.place] = transport.ResultOf(nil)
				continue
			}
		}
		kept = append(kept, e)
	}
	return kept, nil
}

func (s *Sender) write(ctx context.Context, news []entry, results []transport.Result) {
	batch := make([]proposal, len(news))
	for i, e := range news {
		batch[i] = e.proposal
		s.Log.Debug().Str("urn", e.urn).Str("aspect", e.aspect).RawJSON("value", e.value).Msg("proposal")
	}
	written := s.sink.write(ctx, batch)
	s.failing.Store(slices.ContainsFunc(written, func(r transport.Result) bool { return r.Outcome == transport.Retry || r.Outcome == transport.Hold }))

	added := map[string]string{}
	for i, e := range news {
		if e.members != nil && written[i].Outcome == transport.Delivered {
			added[memoryKey(e.proposal)] = *e.members
		}
	}
	var unremembered error
	if s.Memory != nil && len(added) > 0 {
		unremembered = s.Memory.Remember(ctx, added)
	}
	for i, e := range news {
		if results[e.place] = written[i]; e.members != nil && unremembered != nil {
			results[e.place] = transport.ResultOf(fmt.Errorf("remember the owners and tags sent: %w", unremembered))
		}
		switch outcome := results[e.place].Outcome; {
		case e.key == 0 || outcome == transport.Reject:
		case outcome == transport.Delivered:
			s.sent.Add(e.key, e.revision)
		default:
			s.sent.Remove(e.key) // It may have arrived all the same.
		}
	}
}

// Limits implements transport.Sender.
func (s *Sender) Limits() transport.Limits { return s.sink.Limits() }

// Check implements transport.Sender.
func (s *Sender) Check(ctx context.Context) error { return s.sink.Check(ctx) }

// Close implements transport.Sender.
func (s *Sender) Close() error { return s.sink.Close() }
