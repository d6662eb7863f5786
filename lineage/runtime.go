package lineage

// Runtime is what a task did while it ran.
type Runtime struct {
	Source  Source   `json:"source"`
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is the exception that ended a try.
type Failure struct {
	Message string `json:"message"`
	Stack   string `json:"stack,omitempty"`
}
