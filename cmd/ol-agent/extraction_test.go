package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ol-agent/ol-agent/internal/demo"
)

func TestExtractionSettings(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/extraction", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		databaseURL, _, err := demo.Unpack(env.WorkDir)
		env.Setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", databaseURL)
		env.Setenv("AIRFLOW_HOME", env.WorkDir)
		env.Setenv("AIRFLOW__OPENLINEAGE__TRANSPORT", `{"type": "console"}`)
		return err
	}})
}
