package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// KafkaUser logs in with KafkaPassword, by PLAIN or SCRAM.
const KafkaUser, KafkaPassword = "agent", "kafka-s3cret"

const kafkaProperties = `
process.roles=broker,controller
node.id=1
log.dirs=%[1]s/data
controller.quorum.voters=1@%[2]s
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
listeners=CONTROLLER://%[2]s,PLAINTEXT://%[3]s,SSL://%[4]s,SASL_SSL://%[5]s
num.partitions=7
offsets.topic.replication.factor=1
log.cleaner.dedupe.buffer.size=2097152
ssl.keystore.type=PEM
ssl.keystore.location=%[6]s
ssl.truststore.type=PEM
ssl.truststore.location=%[7]s
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%[8]s="%[9]s";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
`

// KafkaServer is a real Kafka broker. It creates topics on first use, with
// seven partitions.
type KafkaServer struct {
	// The addresses of its listeners. TLS demands a client certificate. SASL is
	// over TLS, and takes any unsigned JWT for OAUTHBEARER.
	Plain, TLS, SASL string
	Certificates     Certificates

	properties string
	process    *Process
}

// Kafka starts a broker, and stops it when the test ends.
func Kafka(t testing.TB) *KafkaServer {
	t.Helper()
	address := func() string { return fmt.Sprint("127.0.0.1:", FreePort(t)) }
	dir, err := scratchDir("kafka")
	must(t, err)
	k := &KafkaServer{Plain: address(), TLS: address(), SASL: address(), Certificates: NewCertificates(t), properties: filepath.Join(dir, "server.properties")}
	must(t, os.WriteFile(k.properties, fmt.Appendf(nil, kafkaProperties,
		dir, address(), k.Plain, k.TLS, k.SASL, k.Certificates.Both, k.Certificates.CAFile, KafkaUser, KafkaPassword), 0o600))
	login := fmt.Sprintf("=[name=%s,password=%s]", KafkaUser, KafkaPassword)
	Run(t, kafkaCommand(t, "kafka.tools.StorageTool", "format", "-t", "b2wtYWdlbnQta2Fma2EtMQ", "-c", k.properties,
		"--add-scram", "SCRAM-SHA-256"+login, "--add-scram", "SCRAM-SHA-512"+login))
	k.process = Start(t, kafkaCommand(t, "kafka.Kafka", k.properties))
	t.Cleanup(k.Crash) // An orderly stop takes seconds.
	client := k.client(t)
	k.process.Await(t, 3*time.Minute, func() error { return client.Ping(t.Context()) })
	return k
}

func kafkaCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	options := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", "-cp", filepath.Join(Tool(t, "kafka"), "lib", "*")}
	return exec.Command(filepath.Join(Tool(t, "java"), "bin", "java"), append(options, args...)...)
}

// Crash kills the broker.
func (k *KafkaServer) Crash() { k.process.Stop(syscall.SIGKILL) }

// Freeze has the broker keep its connections and answer nothing until thaw.
func (k *KafkaServer) Freeze(t testing.TB) (thaw func()) {
	t.Helper()
	must(t, syscall.Kill(k.process.Pid(), syscall.SIGSTOP))
	return func() { must(t, syscall.Kill(k.process.Pid(), syscall.SIGCONT)) }
}

func (k *KafkaServer) client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.Plain), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.DisableClientMetrics())...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// CreateTopic makes a topic with settings of its own.
func (k *KafkaServer) CreateTopic(t testing.TB, name string, settings map[string]string) {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for key, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(t.Context(), k.client(t))
	must(t, err)
	must(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

// Records waits for at least count records of a topic. They are in order
// within each partition.
func (k *KafkaServer) Records(t testing.TB, topic string, count int) []*kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client := k.client(t, kgo.ConsumeTopics(topic))
	var records []*kgo.Record
	for len(records) < count {
		records = append(records, client.PollFetches(ctx).Records()...)
		if ctx.Err() != nil {
			t.Fatalf("%s has %d records, want %d", topic, len(records), count)
		}
	}
	return records
}
