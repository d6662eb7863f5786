// Package factory turns the OpenLineage client's transport configuration into
// destinations. It opens no connection and writes no file.
package factory

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/command"
	"github.com/ol-agent/ol-agent/transport/file"
	"github.com/ol-agent/ol-agent/transport/kafka"
	"github.com/ol-agent/ol-agent/transport/olhttp"
)

const supported = "async_http, command, composite, console, datadog, file, gcplineage, http, kafka and noop"

// Options hold what the transports share.
type Options struct {
	Encoder transport.Encoder
	Env     map[string]string
	// Console receives the events of the console transport.
	Console io.Writer
	Log     zerolog.Logger
}

// member is a sender with what a composite needs to know of it.
type member struct {
	// name is the user's, or empty. kind stands in for it.
	name, kind string
	priority   int
	sender     transport.Sender
}

// Destinations reports every mistake in config at once.
func Destinations(config map[string]any, options Options) ([]transport.Destination, error) {
	s := transport.NewSettings("transport", config)
	members := options.read(s, "")
	if err := s.Err(); err != nil {
		return nil, err
	}
	return options.name(members)
}

func (o Options) read(s *transport.Settings, name string) []member {
	m := member{
		name:     cmp.Or(name, s.String("name", "")),
		kind:     strings.ToLower(strings.TrimSpace(s.Required("type"))),
		priority: s.Int("priority", 0, math.MinInt32, math.MaxInt32),
	}
	switch m.kind {
	case "http", "async_http":
		m.kind, m.sender = "http", olhttp.New(s, o.Env)
	case "datadog":
		m.sender = olhttp.NewDatadog(s, o.Env)
	case "gcplineage":
		m.sender = olhttp.NewGCP(s, o.Env)
	case "kafka":
		m.sender = kafka.New(s, o.Env)
	case "file":
		m.sender = file.New(s)
	case "console":
		m.sender = file.NewStream(o.Console)
	case "noop":
		m.sender = file.NewStream(io.Discard)
	case "command":
		m.sender = command.New(s)
	case "composite":
		return o.readComposite(s, m)
	default:
		if s.Ignore(s.Keys()...); m.kind != "" {
			s.Failf("type", "%q is not supported: the types are %s; command can run a Python transport", s.String("type", ""), supported)
		}
	}
	return []member{m}
}

func (o Options) readComposite(s *transport.Settings, composite member) []member {
	var groups [][]member
	add := func(child *transport.Settings, name string) {
		// An empty child is how a weaker source's child is switched off.
		if len(child.Keys()) > 0 {
			if group := o.read(child, name); len(group) > 0 {
				groups = append(groups, group)
			}
		}
	}
	list, ordered := s.Value("transports").([]any)
	for i, child := range list {
		add(s.Child("transports."+strconv.Itoa(i), child), "")
	}
	if !ordered {
		children := s.Object("transports")
		for _, name := range children.Keys() {
			add(children.Object(name), name)
		}
	}
	toAll, pastFailure := s.Bool("continue_on_success", true), s.Bool("continue_on_failure", true)
	if s.Bool("sort_transports", false) && !toAll {
		slices.SortStableFunc(groups, func(a, b []member) int { return cmp.Compare(b[0].priority, a[0].priority) })
		distinct := slices.CompactFunc(slices.Clone(groups), func(a, b []member) bool { return a[0].priority == b[0].priority })
		ordered = ordered || len(distinct) == len(groups)
	}
	members := slices.Concat(groups...)
	switch {
	case len(groups) == 0:
		s.Failf("transports", "names no transport")
		return nil
	case toAll || len(groups) == 1:
		return members
	case !ordered:
		s.Failf("transports", "with continue_on_success off the order matters: use a list, or sort_transports and a different priority for each")
	case len(members) > len(groups):
		s.Failf("transports", "with continue_on_success off, a composite inside a composite is not supported")
	case !pastFailure:
		members = members[:1]
	}
	composite.sender = failover(members)
	return []member{composite}
}

var validName = regexp.MustCompile(`^[\pL\pN_. -]{1,100}$`)

// name gives each queue a name that no URL or credential is part of.
func (o Options) name(members []member) ([]transport.Destination, error) {
	taken := map[string]bool{}
	for _, m := range members {
		switch {
		case m.name == "":
		case !validName.MatchString(m.name):
			return nil, fmt.Errorf("transport: the name of a %s transport may hold only letters, digits, spaces and _.-", m.kind)
		case taken[m.name]:
			return nil, fmt.Errorf("transport: two transports have the name %q", m.name)
		}
		taken[m.name] = true
	}
	destinations := make([]transport.Destination, len(members))
	for i, m := range members {
		if m.name == "" {
			m.name = m.kind
			for n := 2; taken[m.name]; n++ {
				m.name = fmt.Sprintf("%s-%d", m.kind, n)
			}
			if taken[m.name] = true; m.name != m.kind {
				o.Log.Warn().Msgf("the queue %q is known only by its place among the transports: give each a name, so that it keeps its waiting events when they change", m.name)
			}
		}
		destinations[i] = transport.Destination{Name: m.name, Encoder: o.Encoder, Sender: m.sender}
	}
	return destinations, nil
}
