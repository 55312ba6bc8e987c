package aggregate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"decant/internal/sql"
)

// The functions in this file read the arguments of a call after the first.

func literalTexts(args []sql.Expr) ([]string, error) {
	var texts []string
	for _, arg := range args {
		literal, ok := arg.(*sql.Literal)
		if !ok {
			return nil, fmt.Errorf("%v must be a literal", arg)
		}
		texts = append(texts, literal.Text)
	}
	return texts, nil
}

func wholeParameters(args []string, most int) ([]int, error) {
	if len(args) > most {
		return nil, errors.New("too many arguments")
	}
	numbers := make([]int, len(args))
	for i, arg := range args {
		n, err := strconv.ParseUint(arg, 10, 30)
		if err != nil {
			return nil, fmt.Errorf("%q must be a whole number", arg)
		}
		numbers[i] = int(n)
	}
	return numbers, nil
}

// sized reads the size of a sketch, which is the one argument if there is any.
func sized(m *Measure, standard, largest int, args []string) error {
	numbers, err := wholeParameters(args, 1)
	if err != nil {
		return err
	}
	m.size = standard
	if len(numbers) > 0 {
		m.size = numbers[0]
	}
	if m.size > largest {
		return fmt.Errorf("a sketch of size %d is too large to keep for every group; the most is %d", m.size, largest)
	}
	return nil
}

// largestHLL is the greatest log2m of either kind of HyperLogLog that is kept for each group.
const largestHLL = 18

// largestCPC is the greatest lgK of a CPC sketch that is kept for each group.
const largestCPC = 16

// sizedUpTo reads the size of a ULL or CPC sketch, which have the same default.
func sizedUpTo(largest int) parameterReader {
	const standard = 12
	return func(m *Measure, _ Mode, args []string) error { return sized(m, standard, largest, args) }
}

func hllSize(m *Measure, mode Mode, args []string) error {
	return sized(m, mode.HLLSize, largestHLL, args)
}

func hllPlusSize(m *Measure, _ Mode, args []string) error {
	if len(args) == 2 && args[1] == "0" { // no sparse form, which is the default
		args = args[:1]
	}
	return sized(m, 14, largestHLL, args)
}

func thetaSize(m *Measure, _ Mode, args []string) error {
	if len(args) == 1 && args[0] == "" {
		args = nil
	}
	for i, arg := range args {
		args[i] = strings.TrimPrefix(strings.ReplaceAll(arg, " ", ""), thetaParameter)
		if args[i] == arg {
			return fmt.Errorf("only the parameter '%sN' is supported", thetaParameter)
		}
	}
	return sized(m, 4096, 1<<20, args)
}

// percentile also reads a size, unless the standard size is zero.
func percentile(standardSize int) parameterReader {
	return func(m *Measure, _ Mode, args []string) (err error) {
		if len(args) == 0 {
			return errors.New("the percentile is missing")
		}
		m.percentile, err = strconv.ParseFloat(args[0], 64)
		inRange := m.percentile >= 0 && m.percentile <= 100
		if err != nil || !inRange {
			return errors.New("the percentile must be a number from 0 to 100")
		}
		if standardSize == 0 && len(args) > 1 {
			return errors.New("it is served only with no further parameter")
		}
		return sized(m, standardSize, 1<<16, args[1:])
	}
}

func precision(m *Measure, _ Mode, args []string) (err error) {
	m.rounding, err = wholeParameters(args, 2)
	if err == nil && len(args) > 0 && (m.rounding[0] == 0 || m.rounding[len(args)-1] > 1000) {
		return errors.New("the precision and scale must be from 1 to 1000")
	}
	return err
}
