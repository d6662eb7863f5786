package lineage

// Message is one encoded event or proposal. Its bytes never change once it
// is in the outbox, so a redelivery is identical.
type Message struct {
	// Run names the run that the message starts or ends, and Event says which
	// it does. Both are empty for a message that does neither.
	Run   string
	Event EventType
	// Job names the message's subject for people.
	Job string
	// Key is the partition key, for destinations that have partitions.
	Key  string
	Body []byte
}
