package lineage

// Controls are the emission policy's decisions for a task or a DAG run.
type Controls struct {
	Emit                    bool `json:"emit"`
	ExtractOperatorMetadata bool `json:"extractOperatorMetadata"`
	IncludeSourceCode       bool `json:"includeSourceCode"`
	HookLineage             bool `json:"hookLineage"`
	IncludeFullTaskInfo     bool `json:"includeFullTaskInfo"`
	// Reasons explains each control that is not at its default.
	Reasons []string `json:"reasons,omitempty"`
}
