package sql

// analytic reads the clauses that may follow a call's parentheses.
func (p *parser) analytic(call *Call) Expr {
	at := p.tok
	a := &Analytic{Call: call, Nulls: p.nullTreatment()}
	if p.acceptPair("WITHIN", "DISTINCT") {
		p.advanced(at, "WITHIN DISTINCT")
		a.WithinDistinct = p.operands()
	}
	if p.acceptPair("WITHIN", "GROUP") {
		p.advanced(at, "WITHIN GROUP")
		p.expect("(", "ORDER", "BY")
		a.WithinGroup = commaList(p, p.orderItem)
		p.expect(")")
	}
	if p.accept("FILTER") {
		p.expect("(", "WHERE")
		a.Filter = p.expression()
		p.expect(")")
	}
	if p.acceptAdvanced("OVER", "a window function (OVER)") {
		a.Over = p.over()
	}
	if a.Nulls == "" && a.WithinDistinct == nil && a.WithinGroup == nil && a.Over == nil {
		call.Filter = a.Filter
		return call
	}
	return a
}

// nullTreatment reads IGNORE NULLS or RESPECT NULLS, or gives "".
func (p *parser) nullTreatment() string {
	at := p.tok
	if !p.acceptPair("IGNORE", "NULLS") && !p.acceptPair("RESPECT", "NULLS") {
		return ""
	}
	words := at.key + " NULLS"
	p.advanced(at, words)
	return words
}

func (p *parser) over() *Window {
	if p.at("(") {
		return p.window()
	}
	return &Window{Base: p.name("a window after OVER"), ByName: true}
}

func (p *parser) namedWindow() NamedWindow {
	name := p.name("the name of a window")
	p.expect("AS")
	return NamedWindow{Name: name, Window: p.window()}
}

func (p *parser) window() *Window {
	w := &Window{}
	p.expect("(")
	if p.atName() {
		w.Base = p.name("a window")
	}
	if p.accept("PARTITION") {
		p.expect("BY")
		w.PartitionBy = commaList(p, p.expression)
	}
	w.OrderBy = p.orderBy()
	if p.at("ROWS") || p.at("RANGE") {
		w.Frame = p.frame()
	}
	p.expect(")")
	return w
}

// frameWords are all that a frame holds besides the distances of its bounds.
var frameWords = wordSet(`
	ROWS RANGE BETWEEN AND UNBOUNDED PRECEDING FOLLOWING CURRENT ROW EXCLUDE NO OTHERS GROUP TIES ALLOW DISALLOW PARTIAL`)

func (p *parser) frame() *Phrase {
	frame := &Phrase{}
	for !p.at(")") && p.err == nil {
		if !frameWords[p.tok.key] {
			frame.Parts = append(frame.Parts, p.expression())
			if !p.at("PRECEDING") && !p.at("FOLLOWING") {
				p.expected("PRECEDING or FOLLOWING")
			}
		}
		frame.Parts = append(frame.Parts, p.keyword())
	}
	return frame
}
