package factory_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

func TestKafka(t *testing.T) {
	broker := testenv.Kafka(t)
	producer := func(t *testing.T, topic, address, config string, args ...any) transport.Sender {
		return open(t, `{"type": "kafka", "topic": %q, "flush": true, "config": {"bootstrap.servers": %q, %s}}`, topic, address, fmt.Sprintf(config, args...))
	}
	values := func(t *testing.T, topic string, count int) (values []string) {
		for _, record := range broker.Records(t, topic, count) {
			values = append(values, string(record.Value))
		}
		return values
	}

	t.Run("meets the contract", func(t *testing.T) {
		transporttest.Contract(t, transporttest.Rig{
			Sender: producer(t, "contract", broker.Plain, `"linger.ms": 5, "message.timeout.ms": "300000"`),
			Stored: func(count int) []string { return values(t, "contract", count) },
			Break:  func() func() { return broker.Freeze(t) },
		})
	})

	t.Run("sets aside only what is too large", func(t *testing.T) {
		broker.CreateTopic(t, "small", map[string]string{"max.message.bytes": "5000"})
		batch := events("a", strings.Repeat("b", 6000), strings.Repeat("c", 3000), strings.Repeat("d", 3000), strings.Repeat("e", 2<<20), "f")
		for _, config := range []string{`"acks": 0`, `"enable.idempotence": true`} {
			transporttest.Expect(t, producer(t, "small", broker.Plain, "%s", config), batch,
				transport.Delivered, transport.Reject, transport.Delivered, transport.Delivered, transport.Reject, transport.Delivered)
		}
		want := slices.Repeat([]string{string(batch[0].Body), string(batch[2].Body), string(batch[3].Body), string(batch[5].Body)}, 2)
		if got := values(t, "small", len(want)); !slices.Equal(got, want) {
			t.Errorf("%.45q", got)
		}
	})

	t.Run("compresses", func(t *testing.T) {
		for i, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
			sender := producer(t, "packed", broker.Plain, `"compression.codec": %q`, codec)
			transporttest.Expect(t, sender, events(strings.Repeat("x", 1000)), transport.Delivered)
			if got := broker.Records(t, "packed", i+1)[i].Attrs.CompressionType(); int(got) != i+1 {
				t.Errorf("%s is codec %d", codec, got)
			}
		}
	})

	t.Run("uses a fixed key", func(t *testing.T) {
		sendOne(t, open(t, `{"type": "kafka", "topic": "keyed", "messageKey": 42, "config": {"bootstrap.servers": "PLAINTEXT://%s"}}`, broker.Plain), transport.Delivered)
		if key := broker.Records(t, "keyed", 1)[0].Key; string(key) != "42" {
			t.Errorf("%q", key)
		}
	})

	t.Run("holds for a topic that is missing", func(t *testing.T) {
		wantError(t, sendOne(t, producer(t, "absent", broker.Plain, `"allow.auto.create.topics": false`), transport.Hold).Err, "topic absent: UNKNOWN_TOPIC")
		sendOne(t, producer(t, "not a name", broker.Plain, `"acks": 1`), transport.Hold)
	})

	certificates := broker.Certificates
	t.Run("speaks TLS", func(t *testing.T) {
		pair, err := tls.LoadX509KeyPair(certificates.CertFile, certificates.KeyFile)
		must(t, err)
		encrypted, err := pkcs8.MarshalPrivateKey(pair.PrivateKey, []byte("s3cret"), nil)
		must(t, err)
		key := filepath.Join(t.TempDir(), "key.pem")
		must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: encrypted}), 0o600))
		const config = `"security.protocol": "SSL", "ssl.ca.location": %q, "ssl.certificate.location": %q, "ssl.key.location": %q,
			"ssl.key.password": "s3cret", "ssl.endpoint.identification.algorithm": %q`
		byName, stranger := strings.Replace(broker.TLS, "127.0.0.1", "localhost", 1), testenv.NewCertificates(t).CAFile
		sendOne(t, producer(t, "contract", broker.TLS, config, certificates.CAFile, certificates.CertFile, key, "https"), transport.Delivered)
		sendOne(t, producer(t, "contract", byName, config, certificates.CAFile, certificates.CertFile, key, "https"), transport.Hold)
		sendOne(t, producer(t, "contract", byName, config, certificates.CAFile, certificates.CertFile, key, "none"), transport.Delivered)
		sendOne(t, producer(t, "contract", byName, config, stranger, certificates.CertFile, key, "none"), transport.Hold)
	})

	const sasl = `"security.protocol": "SASL_SSL", "ssl.ca.location": %q, "sasl.mechanism": %q, `
	t.Run("logs in with a password", func(t *testing.T) {
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "scram-sha-512"} {
			login := func(password string) transport.Sender {
				return producer(t, "contract", broker.SASL, sasl+`"sasl.username": %q, "sasl.password": %q`, certificates.CAFile, mechanism, testenv.KafkaUser, password)
			}
			sendOne(t, login(testenv.KafkaPassword), transport.Delivered)
			wantError(t, sendOne(t, login("wrong-s3cret"), transport.Hold).Err, "SASL_AUTHENTICATION_FAILED")
		}
	})

	t.Run("logs in with OIDC", func(t *testing.T) {
		encode := base64.RawURLEncoding.EncodeToString
		jwt := encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":"agent","exp":%d}`, time.Now().Unix()+3600)) + "."
		tokens := transporttest.NewBackend(t, nil)
		login := func(answer http.HandlerFunc) transport.Sender {
			return producer(t, "contract", broker.SASL, sasl+`"sasl.oauthbearer.method": "oidc", "sasl.oauthbearer.client.id": "agent",
				"sasl.oauthbearer.client.secret": "s3cret", "sasl.oauthbearer.token.endpoint.url": %q`, certificates.CAFile, "OAUTHBEARER", tokens.Answer(answer).URL)
		}
		sendOne(t, login(transporttest.Reply(200, `{"access_token": "`+jwt+`"}`, "Content-Type", "application/json")), transport.Delivered)
		wantError(t, sendOne(t, login(transporttest.Reply(400, "s3cret is wrong")), transport.Hold).Err, "400")
	})

	t.Run("retries a broker that is gone", func(t *testing.T) {
		sender := producer(t, "contract", broker.Plain, `"acks": "all"`)
		broker.Crash()
		wantError(t, sendOne(t, sender, transport.Retry).Err, "refused")
	})
}
