package plan

import "strings"

// Step is one line of an explanation.
type Step struct {
	Kind    string `json:"step"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	// Depth is how far below the root of its tree the step is.
	Depth int `json:"depth,omitempty"`
	// Run is set for a node that has been run.
	Run *Measure `json:"run,omitempty"`
}

// Measure is what one run of a node gave, and how long it took with its inputs.
type Measure struct {
	Rows   int     `json:"rows"`
	Millis float64 `json:"timeMs"`
}

// guard is the step for a condition that is checked only when the plan runs.
func guard(subject, condition string) Step {
	return Step{Kind: "guard", Subject: subject, Detail: condition}
}

// Steps lists a tree from the top, with the measures of those nodes that have one.
func Steps(root Node, measures map[Node]Measure) []Step {
	steps := root.Describe()
	if measure, ran := measures[root]; ran {
		steps[0].Run = &measure
	}
	for _, input := range root.Inputs() {
		steps = append(steps, Steps(input, measures)...)
	}
	for i := 1; i < len(steps); i++ {
		steps[i].Depth++
	}
	return steps
}

// Print gives a line for each step, indented by its depth.
func Print(steps []Step) string {
	var text strings.Builder
	for _, step := range steps {
		line := strings.TrimSpace(step.Kind + " " + step.Subject)
		if step.Detail != "" {
			line += ": " + step.Detail
		}
		text.WriteString(strings.Repeat("  ", step.Depth) + line + "\n")
	}
	return text.String()
}
