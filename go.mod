module github.com/ol-agent/ol-agent

go 1.26.0
