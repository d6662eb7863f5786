// Package airflow holds all that the agent knows of how Airflow stores things.
package airflow

// ConnectionRow is a row of Airflow's connection table, as stored.
type ConnectionRow struct {
	ID, Type, Host, Schema, Login, Password, Extra string
	Port                                           int
	PasswordEncrypted, ExtraEncrypted              bool
}

// VariableRow is a row of Airflow's variable table, as stored.
type VariableRow struct {
	Key, Value string
	Encrypted  bool
}
