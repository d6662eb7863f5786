version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
    - zerologlint
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    gocritic:
      disabled-checks: [ifElseChain, singleCaseSwitch]
    misspell:
      mode: restricted # Comments only: SQL keywords and foreign field names are not English.
    nolintlint:
      require-specific: true
    depguard:
      # The longest matching prefix decides. Tests may import anything.
      rules:
        lineage:
          list-mode: lax
          files:
            - "${base-path}/lineage/**"
            - "!$test"
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: lineage imports nothing of ours
        sqllineage:
          list-mode: lax
          files:
            - "${base-path}/sqllineage/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/sqllineage
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: sqllineage is usable alone
        sdk:
          list-mode: strict
          files:
            - "${base-path}/extractors/sdk/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/ol-agent/ol-agent/extractors/sdk
        testenv:
          list-mode: lax
          files:
            - "${base-path}/e2e/testenv/**"
            - "!$test"
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: every package may test with testenv, so it imports nothing of ours
        config:
          list-mode: lax
          files:
            - "$all"
            - "!${base-path}/cmd/**"
            - "!${base-path}/internal/config/**"
            - "!$test"
          deny:
            - pkg: github.com/ol-agent/ol-agent/internal/config
              desc: only cmd reads settings; a package declares its own Options
        leaves:
          list-mode: lax
          files:
            - "${base-path}/naming/**"
            - "${base-path}/internal/mask/**"
            - "${base-path}/internal/python/**"
            - "${base-path}/internal/version/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: what every stage may import must import no stage
        airflow:
          list-mode: lax
          files:
            - "${base-path}/airflow/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/airflow
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: stages do not import each other, nor what joins them
        listener:
          list-mode: lax
          files:
            - "${base-path}/listener/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/listener
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: stages do not import each other, nor what joins them
        policy:
          list-mode: lax
          files:
            - "${base-path}/policy/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/policy
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: stages do not import each other, nor what joins them
        extractors:
          list-mode: lax
          files:
            - "${base-path}/extractors/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/extractors
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: stages do not import each other, nor what joins them
        hooklineage:
          list-mode: lax
          files:
            - "${base-path}/hooklineage/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/hooklineage
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: stages do not import each other, nor what joins them
        facets:
          list-mode: lax
          files:
            - "${base-path}/facets/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/facets
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: stages do not import each other, nor what joins them
        transport:
          list-mode: lax
          files:
            - "${base-path}/transport/**"
            - "!$test"
          allow:
            - github.com/ol-agent/ol-agent/transport
            - github.com/ol-agent/ol-agent/lineage
            - github.com/ol-agent/ol-agent/naming
            - github.com/ol-agent/ol-agent/sqllineage
            - github.com/ol-agent/ol-agent/internal/mask
            - github.com/ol-agent/ol-agent/internal/python
            - github.com/ol-agent/ol-agent/internal/version
          deny:
            - pkg: github.com/ol-agent/ol-agent
              desc: stages do not import each other, nor what joins them
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [bodyclose, rowserrcheck]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
