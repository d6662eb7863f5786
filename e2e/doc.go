// Package e2e tests the built agent against a real Airflow, live and from
// recordings. docs/versions.md says which versions and databases it covers.
package e2e
