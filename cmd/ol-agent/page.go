package main

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/ol-agent/ol-agent/internal/web"
)

const shortestToken = 16

func init() {
	declare("ol_agent", "page_token", "", "The password of [the page](page.md), of 16 characters or more. Any address but loopback needs one.")
	declare("ol_agent", "stuck_after", time.Minute, "How long reading may stand still before `/healthz` fails.")
}

// pageAddress checks the page's settings, and gives where it may listen.
func (a *agent) pageAddress() (*net.TCPAddr, error) {
	setting, token := a.cfg.Describe("ol_agent", "listen"), a.cfg.String("ol_agent", "page_token")
	address, err := net.ResolveTCPAddr("tcp", a.cfg.String("ol_agent", "listen"))
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w; write it as 127.0.0.1:8795", setting, err)
	case token == "" && !address.IP.IsLoopback():
		err = fmt.Errorf("%s is not a loopback address, so the page needs a token; set [ol_agent] page_token, or listen on 127.0.0.1", setting)
	case token != "" && len(token) < shortestToken:
		err = fmt.Errorf("%s must have at least %d characters", a.cfg.Describe("ol_agent", "page_token"), shortestToken)
	case a.cfg.Duration("ol_agent", "stuck_after") <= 0:
		err = fmt.Errorf("%s must be above 0", a.cfg.Describe("ol_agent", "stuck_after"))
	default:
		return address, nil
	}
	return nil, usageError{err}
}

// serve starts the page, /metrics and /healthz.
func (a *agent) serve() error {
	address, err := a.pageAddress()
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) && !a.cfg.IsSet("ol_agent", "listen") {
		a.pageMoved = true
		listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: address.IP})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", a.cfg.Describe("ol_agent", "listen"), err)
	}
	a.page = web.Serve(listener, web.Options{
		Token:      a.cfg.String("ol_agent", "page_token"),
		StuckAfter: a.cfg.Duration("ol_agent", "stuck_after") + pollInterval(a.cfg),
		Mask:       a.masker.Text,
		Log:        a.log,
	})
	a.closers = append(a.closers, a.page.Close)
	return nil
}

// show tells the page, if there is one, what the agent is doing and with which parts.
func (a *agent) show(mode web.Mode, why string) {
	if a.page == nil {
		return
	}
	shown := web.Agent{Mode: mode, Why: a.masker.Text(why), Store: a.store}
	if a.pipeline != nil {
		shown.Airflow = fmt.Sprintf("Airflow %s or later, %s", a.info.Version, a.source)
		shown.Reading, shown.Sending, shown.Encoder = a.pipeline.Status, a.dispatcher.Statuses, a.encoder
	}
	if a.page.Show(shown); mode == web.Starting {
		return
	}
	// Said only now, so that a start that fails ends with its one line.
	if a.pageMoved {
		a.log.Warn().Msgf("%s is taken, so the page has moved to a free port; choose one with --listen", a.cfg.String("ol_agent", "listen"))
	}
	a.log.Info().Str("url", a.page.URL()).Msg("serving the page")
}
