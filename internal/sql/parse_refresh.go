package sql

import "time"

// withClause reads the REFRESH and ASSERT clauses inside WITH (...), if that is next.
func (p *parser) withClause(view *CreateView) {
	if !p.acceptPair("WITH", "(") {
		return
	}
	for more := true; more; more = p.accept(",") || p.at("ASSERT") {
		switch {
		case p.at("REFRESH"):
			p.refreshClauses(&view.Refresh)
		case p.accept("ASSERT"):
			p.expect("NOT", "NULL")
			p.accept("=")
			view.NotNull = append(view.NotNull, p.columnName())
		default:
			p.expected("REFRESH or ASSERT NOT NULL")
		}
	}
	p.expect(")")
}

func (p *parser) refreshClauses(r *Refresh) {
	for p.at("REFRESH") {
		at := p.advance()
		first := r.isZero()
		p.refreshClause(r)
		switch {
		case first:
		case r.Manual:
			p.fail(at, "REFRESH MANUAL cannot be combined with another REFRESH clause")
		case r.OnCommit:
			p.fail(at, "REFRESH ON COMMIT cannot be combined with another REFRESH clause")
		}
		if p.accept(",") && !p.at("REFRESH") && !p.at("ASSERT") {
			p.expected("REFRESH after the comma")
		}
	}
}

func (r Refresh) isZero() bool {
	return !r.OnCommit && !r.Manual && !r.AtCreation && len(r.At) == 0 && r.Every == 0
}

func (p *parser) refreshClause(r *Refresh) {
	switch {
	case p.accept("MANUAL"):
		r.Manual = true
	case p.accept("ON"):
		p.expect("COMMIT")
		r.OnCommit = true
	case p.acceptPair("AT", "CREATION"):
		r.AtCreation = true
	case p.accept("AT"):
		r.At = append(r.At, p.timeText())
	case p.accept("INTERVAL") || p.at("EVERY"):
		if r.Every != 0 {
			p.fail(p.tok, "REFRESH EVERY can be given only once")
		}
		p.expect("EVERY")
		r.Every = p.period()
		if p.accept("ALIGNED") {
			p.expect("TO")
			r.AlignedTo = p.timeText()
		}
	default:
		p.expected("EVERY, AT, ON COMMIT or MANUAL after REFRESH")
	}
}

func (p *parser) period() time.Duration {
	at := p.tok
	if at.kind != numberToken && at.kind != stringToken {
		p.expected("a period such as 1 HOUR or '1h'")
	}
	text := p.advance().text
	if at.kind == numberToken {
		if p.tok.kind != wordToken || p.at("AS") || p.at("PROPERTIES") {
			p.expected("SECONDS, MINUTES, HOURS or DAYS")
		}
		text += " " + p.advance().text
	}
	period, err := ParsePeriod(text)
	if err != nil {
		p.fail(at, "%v", err)
	} else if period == 0 {
		p.fail(at, "the period of REFRESH EVERY must be above zero")
	}
	return period
}
