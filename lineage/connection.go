package lineage

// Connection holds the coordinates of an Airflow connection, and none of its
// credentials.
type Connection struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Host string `json:"host,omitempty"`
	Port int    `json:"port,omitempty"`
	// Schema is Airflow's name for the field, which mostly holds a database.
	Schema string `json:"schema,omitempty"`
	// Extra holds the keys of the connection's extra that locate data.
	Extra map[string]string `json:"extra,omitempty"`
	// ExtraEncrypted says that Extra is empty for want of the Fernet key.
	ExtraEncrypted bool `json:"extraEncrypted,omitempty"`
}
