package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"hash/crc32"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ol-agent/ol-agent/internal/version"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/httpclient"
)

// tuningKeys steer librdkafka's buffers, retries, sockets and logs. The outbox
// has taken those jobs over.
var tuningKeys = strings.Fields(`
	api.version.fallback.ms api.version.request batch.num.messages batch.size broker.address.family broker.version.fallback
	client.dns.lookup client.rack compression.level connections.max.idle.ms debug delivery.report.only.error linger.ms
	log.connection.close log_level max.in.flight max.in.flight.requests.per.connection message.send.max.retries
	metadata.max.age.ms queue.buffering.max.kbytes queue.buffering.max.messages queue.buffering.max.ms
	reconnect.backoff.max.ms reconnect.backoff.ms request.timeout.ms retries retry.backoff.max.ms retry.backoff.ms
	session.timeout.ms socket.connection.setup.timeout.ms socket.keepalive.enable socket.nagle.disable socket.timeout.ms
	statistics.interval.ms topic.metadata.refresh.interval.ms`)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// either returns whichever of a key's two names is in use.
func either(s *transport.Settings, key, alias string) string {
	if s.Ignore(key); s.Value(alias) != nil && s.Value(key) == nil {
		return alias
	}
	return key
}

// readConfig translates librdkafka's keys, and keeps its defaults.
func readConfig(s *transport.Settings, env map[string]string) []kgo.Opt {
	s.Ignore(tuningKeys...)
	protocol := s.Choice("security.protocol", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	options := []kgo.Opt{
		kgo.SeedBrokers(readBrokers(s)...),
		kgo.ClientID(s.String("client.id", "ol-agent")),
		kgo.SoftwareNameAndVersion("ol-agent", version.Version),
		kgo.DisableClientMetrics(),
		kgo.ProducerBatchCompression(codecs[s.Choice(either(s, "compression.type", "compression.codec"), "none", "gzip", "snappy", "lz4", "zstd")]),
		kgo.ProducerBatchMaxBytes(int32(s.Int("message.max.bytes", 1_000_000, 1000, 1_000_000_000))),
		kgo.BrokerMaxWriteBytes(1 << 30),
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(readHasher(s))),
	}
	// Without an acknowledgement nothing could be called delivered, so 0 is 1.
	acks := s.Choice(either(s, "acks", "request.required.acks"), "all", "-1", "1", "0")
	if s.Bool("enable.idempotence", false) {
		options = append(options, kgo.AllowIdempotentProduceCancellation())
	} else if options = append(options, kgo.DisableIdempotentWrite()); acks == "1" || acks == "0" {
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()))
	}
	if config := readTLS(s); strings.HasSuffix(protocol, "ssl") {
		options = append(options, kgo.DialTLSConfig(config))
	}
	if strings.HasPrefix(protocol, "sasl") {
		options = append(options, kgo.SASL(readSASL(s, env)))
	} else if s.Value("sasl.username") != nil {
		s.Ignore(s.Keys()...)
		s.Failf("security.protocol", "sasl.username is set, so this must be sasl_ssl or sasl_plaintext")
	} else {
		s.Ignore("sasl.mechanism", "sasl.mechanisms", "sasl.password")
	}
	return options
}

func readBrokers(s *transport.Settings) []string {
	key := either(s, "bootstrap.servers", "metadata.broker.list")
	brokers := strings.Fields(strings.ReplaceAll(strings.Join(s.Strings(key), " "), ",", " "))
	if len(brokers) == 0 {
		s.Failf(key, "missing")
	}
	for i, broker := range brokers {
		if _, address, hasProtocol := strings.Cut(broker, "://"); hasProtocol {
			brokers[i] = strings.TrimSuffix(address, "/")
		}
	}
	return brokers
}

// readHasher keeps each key on the partition where librdkafka has been putting it.
func readHasher(s *transport.Settings) kgo.PartitionerHasher {
	if strings.HasPrefix(s.Choice("partitioner", "consistent_random", "consistent", "murmur2", "murmur2_random"), "murmur2") {
		return nil // The library's own.
	}
	return func(key []byte, partitions int) int { return int(crc32.ChecksumIEEE(key) % uint32(partitions)) }
}

// readTimeout bounds one attempt. A longer one would only hide an outage.
func readTimeout(s *transport.Settings) time.Duration {
	const longest = 30 * time.Second
	timeout := time.Duration(s.Int(either(s, "message.timeout.ms", "delivery.timeout.ms"), 0, 0, math.MaxInt32)) * time.Millisecond
	if timeout == 0 {
		return longest
	}
	return min(timeout, longest)
}

func readTLS(s *transport.Settings) *tls.Config {
	files := transport.TLS{
		CAFile: s.String("ssl.ca.location", ""), CA: s.String("ssl.ca.pem", ""),
		CertFile: s.String("ssl.certificate.location", ""), Cert: s.String("ssl.certificate.pem", ""),
		KeyFile: s.String("ssl.key.location", ""), Key: s.String("ssl.key.pem", ""), KeyPassword: s.String("ssl.key.password", ""),
		SkipVerify: !s.Bool("enable.ssl.certificate.verification", true),
	}
	if files.CAFile == "probe" {
		files.CAFile = ""
	}
	anyName := s.Choice("ssl.endpoint.identification.algorithm", "https", "none") == "none"
	config, err := files.Config()
	if err != nil {
		s.Failf("ssl", "%w", err)
		return nil
	}
	if anyName && !files.SkipVerify {
		config.InsecureSkipVerify = true // The chain is still checked, below.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			intermediates := x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				intermediates.AddCert(certificate)
			}
			if _, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: config.RootCAs, Intermediates: intermediates}); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	}
	return config
}

func readSASL(s *transport.Settings, env map[string]string) sasl.Mechanism {
	key := either(s, "sasl.mechanism", "sasl.mechanisms")
	s.Required(key) // The default there is GSSAPI.
	mechanism := s.Choice(key, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
	if mechanism == "OAUTHBEARER" {
		return readOIDC(s, env)
	}
	user, password := s.Required("sasl.username"), s.Required("sasl.password")
	switch mechanism {
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

func readOIDC(s *transport.Settings, env map[string]string) sasl.Mechanism {
	s.Choice("sasl.oauthbearer.method", "oidc")
	credentials := clientcredentials.Config{
		ClientID:     s.Required("sasl.oauthbearer.client.id"),
		ClientSecret: s.Required("sasl.oauthbearer.client.secret"),
		TokenURL:     s.Required("sasl.oauthbearer.token.endpoint.url"),
		Scopes:       strings.Fields(s.String("sasl.oauthbearer.scope", "")),
		AuthStyle:    oauth2.AuthStyleInHeader,
	}
	extensions := map[string]string{}
	for pair := range strings.SplitSeq(s.String("sasl.oauthbearer.extensions", ""), ",") {
		if name, value, ok := strings.Cut(strings.TrimSpace(pair), "="); ok {
			extensions[name] = value
		}
	}
	client, err := httpclient.New(httpclient.Options{Timeout: 10 * time.Second, TLS: transport.TLS{CAFile: s.String("https.ca.location", "")}, Env: env})
	if err != nil {
		s.Failf("https.ca.location", "%w", err)
		return nil
	}
	tokens := credentials.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client.HTTP))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if err != nil {
			return oauth.Auth{}, httpclient.ClassifyOAuth(err, credentials.ClientSecret)
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: extensions}, nil
	})
}
