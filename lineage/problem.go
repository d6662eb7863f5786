package lineage

// ProblemKind groups the problems that have the same remedy.
type ProblemKind string

// The reasons for which lineage is left out.
const (
	// CutOff is a field that Airflow truncated.
	CutOff ProblemKind = "cut_off"
	// NotRendered is a template whose rendered value Airflow does not have.
	NotRendered       ProblemKind = "not_rendered"
	UnreadableDAG     ProblemKind = "unreadable_dag"
	UnknownConnection ProblemKind = "unknown_connection"
	// NotStored is an operator argument that Airflow never writes down.
	NotStored ProblemKind = "not_stored"
	// MaskedName is a name that holds a masked secret.
	MaskedName ProblemKind = "masked_name"
	// SQLTables is SQL whose tables could not all be worked out, and
	// SQLColumns SQL where that is true only of columns.
	SQLTables          ProblemKind = "sql_tables"
	SQLColumns         ProblemKind = "sql_columns"
	UntranslatedIolet  ProblemKind = "untranslated_iolet"
	CatalogUnavailable ProblemKind = "catalog_unavailable"
	LogUnavailable     ProblemKind = "log_unavailable"
	// UnattributedSQL is a hook's statement whose connection is not known.
	UnattributedSQL ProblemKind = "unattributed_sql"
	// ExtractorFailed is an error of a plugin or of a Python extractor.
	ExtractorFailed ProblemKind = "extractor_failed"
	TimedOut        ProblemKind = "timed_out"
	WorkerCrashed   ProblemKind = "worker_crashed"
	TooLarge        ProblemKind = "too_large"
)

// Problem is something that could not be worked out. Events name it in
// extractionError.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	Message string      `json:"message"`
	// Subject is what the remedy applies to, such as a connection id.
	Subject string `json:"subject,omitempty"`
}
