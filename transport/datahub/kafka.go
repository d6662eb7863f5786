package datahub

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/httpclient"
	"github.com/ol-agent/ol-agent/transport/kafka"
)

// proposalSchema declares the wire format of DataHub's MetadataChangeProposal.
// The registry that is built into DataHub answers with an id for the topic,
// whatever is registered, so the layout has to be DataHub's in full.
//
//go:embed proposal.avsc
var proposalSchema string

var proposalCodec = sync.OnceValues(func() (*goavro.Codec, error) { return goavro.NewCodec(proposalSchema) })

// topic takes proposals as Avro, framed for a schema registry.
type topic struct {
	*kafka.Sender
	name        string
	registry    *httpclient.Client
	registryURL *url.URL
	// frame starts every message, once the schema is registered.
	frame atomic.Pointer[[]byte]
}

func openKafka(conn Connection, s *transport.Settings) *topic {
	routes, cluster := s.Object("topic_routes"), s.Object("connection")
	routes.Ignore("MetadataChangeEvent")
	s.Ignore("topic", "max_queue_full_block_seconds")
	cluster.Ignore("client_timeout_seconds")
	t := &topic{name: routes.String("MetadataChangeProposal", "MetadataChangeProposal_v1")}

	brokers := cmp.Or(conn.Host, cluster.String("bootstrap", "localhost:9092"))
	if conn.Host != "" && conn.Port != 0 {
		brokers += ":" + strconv.Itoa(conn.Port)
	}
	config := object{"bootstrap.servers": brokers}
	if own, isObject := cluster.Value("producer_config").(object); isObject {
		maps.Copy(config, own)
	} else {
		cluster.Object("producer_config")
	}
	t.Sender = kafka.NewProducer(t.name, cluster.Child("producer_config", config), conn.Env)

	var err error
	fallback := cmp.Or(conn.Env["KAFKA_SCHEMAREGISTRY_URL"], "http://localhost:8080"+strings.TrimSuffix(conn.Env["DATAHUB_GMS_BASE_PATH"], "/")+"/schema-registry/api/")
	login := cluster.Object("schema_registry_config")
	if t.registryURL, err = httpclient.ParseURL(cluster.String("schema_registry_url", fallback)); err != nil {
		cluster.Failf("schema_registry_url", "%w", err)
		t.registryURL = &url.URL{}
	}
	if user, password, ok := strings.Cut(login.String("basic.auth.user.info", ""), ":"); ok {
		t.registryURL.User = url.UserPassword(user, password)
	}
	t.registry, err = httpclient.New(httpclient.Options{Env: conn.Env, Timeout: login.Seconds("timeout", 30*time.Second), TLS: transport.TLS{
		CAFile: login.String("ssl.ca.location", ""), CertFile: login.String("ssl.certificate.location", ""),
		KeyFile: login.String("ssl.key.location", ""), KeyPassword: login.String("ssl.key.password", ""),
	}})
	if err != nil {
		login.Failf("ssl", "%w", err)
	}
	return t
}

func (t *topic) register(ctx context.Context) ([]byte, error) {
	if frame := t.frame.Load(); frame != nil {
		return *frame, nil
	}
	body, _ := json.Marshal(object{"schema": proposalSchema}) // A string always encodes.
	answer, err := t.registry.Do(ctx, httpclient.Request{
		Method: http.MethodPost, URL: t.registryURL.JoinPath("subjects", t.name+"-value", "versions"),
		Header: http.Header{"Content-Type": {"application/vnd.schemaregistry.v1+json"}}, Body: body,
	})
	id := gjson.GetBytes(answer, "id")
	if err == nil && id.Type != gjson.Number {
		err = transport.Fail(transport.Hold, errors.New("the answer has no id: check schema_registry_url"))
	}
	if err != nil {
		return nil, transport.Blameless(fmt.Errorf("register the schema: %w", err))
	}
	frame := binary.BigEndian.AppendUint32([]byte{0}, uint32(id.Int()))
	t.frame.Store(&frame)
	return frame, nil
}

func (t *topic) write(ctx context.Context, batch []proposal) []transport.Result {
	messages := make([]lineage.Message, len(batch))
	if err := t.encode(ctx, batch, messages); err != nil {
		return transport.All(messages, transport.ResultOf(err))
	}
	return t.Send(ctx, messages)
}

func (t *topic) encode(ctx context.Context, batch []proposal, into []lineage.Message) error {
	frame, err := t.register(ctx)
	if err != nil {
		return err
	}
	codec, err := proposalCodec()
	for i := 0; i < len(batch) && err == nil; i++ {
		p := batch[i]
		into[i].Key = p.urn
		into[i].Body, err = codec.BinaryFromNative(append(make([]byte, 0, 128+len(p.urn)+len(p.value)), frame...), object{
			"entityType": entityType(p.urn), "entityUrn": goavro.Union("string", p.urn),
			"changeType": p.changeType(), "aspectName": goavro.Union("string", p.aspect),
			"aspect": goavro.Union("com.linkedin.pegasus2avro.mxe.GenericAspect", object{"value": p.value, "contentType": p.contentType()}),
		})
	}
	return err
}

// Check registers nothing.
func (t *topic) Check(ctx context.Context) error {
	_, err := t.registry.Do(ctx, httpclient.Request{Method: http.MethodGet, URL: t.registryURL.JoinPath("subjects")})
	if httpclient.Status(err) == http.StatusNotImplemented {
		err = nil // DataHub's own registry implements little.
	}
	return errors.Join(err, t.Sender.Check(ctx))
}

func (t *topic) Close() error { return errors.Join(t.registry.Close(), t.Sender.Close()) }
