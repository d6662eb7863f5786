// Package kafka produces messages to one topic, configured with librdkafka's
// keys. A message is delivered once the broker has acknowledged it.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// Sender takes one batch at a time: the client fails a partition's records
// together, so batches side by side would be blamed for each other's faults.
type Sender struct {
	topic string
	// key, if set, replaces the key of every message.
	key        string
	options    []kgo.Opt
	timeout    time.Duration
	autoCreate bool

	mutex sync.Mutex
	// client is nil until the topic has been reached, and after a failure.
	client *kgo.Client
}

// New reads the settings of kafka.
func New(s *transport.Settings, env map[string]string) *Sender {
	s.Ignore("flush")
	sender := NewProducer(s.Required("topic"), s.Object("config"), env)
	sender.key = s.String("message_key", "")
	return sender
}

// NewProducer reads an object of librdkafka's keys.
func NewProducer(topic string, config *transport.Settings, env map[string]string) *Sender {
	sender := &Sender{topic: topic, timeout: readTimeout(config), autoCreate: config.Bool("allow.auto.create.topics", true)}
	sender.options = append(readConfig(config, env),
		// A whole batch is buffered first, so that a failure leaves no gap in it.
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.DefaultProduceTopic(topic), kgo.RequestRetries(1), kgo.MetadataMinAge(250*time.Millisecond))
	if sender.autoCreate {
		sender.options = append(sender.options, kgo.AllowAutoTopicCreation())
	}
	if config.Err() == nil {
		if err := kgo.ValidateOpts(sender.options...); err != nil {
			config.Failf("bootstrap.servers", "%w", err)
		}
	}
	return sender
}

// Send implements transport.Sender.
func (s *Sender) Send(ctx context.Context, batch []lineage.Message) []transport.Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.client == nil {
		var err error
		if s.client, err = s.connect(ctx, s.autoCreate); err != nil {
			return transport.All(batch, transport.ResultOf(err))
		}
	}
	results := transport.All(batch, transport.Result{Err: transport.ErrNotTried})
	all := make([]int, len(batch))
	for i := range all {
		all[i] = i
	}
	if !s.settle(ctx, batch, all, results) {
		s.disconnect()
	}
	return results
}

// settle produces the messages at the given places, and reports whether to go
// on. A broker refuses records in bulk, so those are halved until the ones at
// fault stand alone.
func (s *Sender) settle(ctx context.Context, batch []lineage.Message, places []int, results []transport.Result) bool {
	s.produce(ctx, batch, places, results)
	var refused []int
	goOn := true
	for _, i := range places {
		if outcome := results[i].Outcome; outcome == transport.Reject && len(places) > 1 {
			refused, results[i] = append(refused, i), transport.Result{Err: transport.ErrNotTried}
		} else if outcome == transport.Retry || outcome == transport.Hold {
			goOn = false
		}
	}
	for half := range slices.Chunk(refused, max(1, (len(refused)+1)/2)) {
		goOn = goOn && s.settle(ctx, batch, half, results)
	}
	return goOn
}

func (s *Sender) produce(ctx context.Context, batch []lineage.Message, places []int, results []transport.Result) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var answered sync.WaitGroup
	answered.Add(len(places))
	for _, i := range places {
		record := &kgo.Record{Value: batch[i].Body}
		if key := cmp.Or(s.key, batch[i].Key); key != "" {
			record.Key = []byte(key)
		}
		s.client.Produce(ctx, record, func(_ *kgo.Record, err error) {
			results[i] = transport.ResultOf(s.classify(err))
			answered.Done()
		})
	}
	timedOut := s.client.Flush(ctx) != nil
	if timedOut {
		s.disconnect() // That fails whatever is left.
	}
	answered.Wait()
	for _, i := range places {
		if timedOut && results[i].Outcome != transport.Delivered {
			results[i] = transport.ResultOf(s.classify(fmt.Errorf("no acknowledgement: %w", ctx.Err())))
		}
	}
}

// connect asks for the topic first. Producing would hide a refused login or a
// missing topic behind its own retries.
func (s *Sender) connect(ctx context.Context, create bool) (*kgo.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	client, err := kgo.NewClient(s.options...)
	if err != nil {
		return nil, err
	}
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = create
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &s.topic}}
	response, err := request.RequestWith(ctx, client)
	if err == nil && len(response.Topics) == 1 {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	// A topic that is being created looks like one that is missing.
	if err == nil || create && (errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.LeaderNotAvailable)) {
		return client, nil
	}
	client.Close()
	return nil, s.classify(err)
}

func (s *Sender) classify(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("topic %s: %w", s.topic, err)
	refusal, fromBroker := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, wrongProtocol := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case refusal == kerr.MessageTooLarge, refusal == kerr.RecordListTooLarge, refusal == kerr.InvalidRecord:
		return transport.Fail(transport.Reject, err)
	case refusal == kerr.UnknownTopicOrPartition, untrusted, wrongProtocol,
		fromBroker && !refusal.Retriable && refusal != kerr.UnknownServerError:
		return transport.Fail(transport.Hold, err)
	}
	return err
}

// Limits implements transport.Sender.
func (*Sender) Limits() transport.Limits {
	return transport.Limits{Messages: 4096, Bytes: 8 << 20, InFlight: 1}
}

// Check logs in and looks the topic up, without creating it.
func (s *Sender) Check(ctx context.Context) error {
	client, err := s.connect(ctx, false)
	if err == nil {
		client.Close()
	} else if s.autoCreate && errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("%w Create it, unless the broker creates topics on first use", err)
	}
	return err
}

// Close implements transport.Sender.
func (s *Sender) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.disconnect()
	return nil
}

func (s *Sender) disconnect() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}
