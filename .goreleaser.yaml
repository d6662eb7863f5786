version: 2
project_name: ol-agent

builds:
  - main: ./cmd/ol-agent
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -X github.com/ol-agent/ol-agent/internal/version.Version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [LICENSE, README*, CHANGELOG*, docs/*, deploy/*]

checksum:
  name_template: checksums.txt

# CHANGELOG.md is written for people, and ships in each archive.
changelog:
  disable: true
