package pinot

import (
	"encoding/json"
	"strconv"
	"strings"
)

// The types of array that an aggregate can give.
const (
	LongArray   = Long + arraySuffix
	DoubleArray = Double + arraySuffix

	arraySuffix DataType = "_ARRAY"
)

// Element gives the type of an array's elements, and any other type as it is.
func (t DataType) Element() (element DataType, isArray bool) {
	name, isArray := strings.CutSuffix(string(t), string(arraySuffix))
	return DataType(name), isArray
}

// Array is the type of arrays of t.
func (t DataType) Array() DataType { return t + arraySuffix }

// ValueType is the type that a reply gives the column.
func (f Field) ValueType() DataType {
	if f.MultiValue() {
		return f.Type.Array()
	}
	return f.Type
}

// Array makes an array of whole numbers or of doubles. Its Text is its JSON.
func Array(elements []Value) Value {
	text := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = element.AppendJSON(text, Double)
	}
	return Value{kind: ArrayKind, text: string(append(text, ']'))}
}

// Elements gives what Array was given.
func (v Value) Elements() []Value {
	var elements []Value
	for text := range strings.FieldsFuncSeq(v.text, func(r rune) bool { return strings.ContainsRune(`[],"`, r) }) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			elements = append(elements, Whole(n))
			continue
		}
		f, _ := strconv.ParseFloat(text, 64) // Array wrote it
		elements = append(elements, Real(f))
	}
	return elements
}

func decodeArray(cell []byte, t DataType) (Value, error) {
	var cells []json.RawMessage
	if err := json.Unmarshal(cell, &cells); err != nil {
		return Value{}, err
	}
	element, _ := t.Element()
	elements := make([]Value, len(cells))
	for i, cell := range cells {
		var err error
		elements[i], err = decodeValue(cell, element, Zone{})
		if err != nil {
			return Value{}, err
		}
	}
	return Array(elements), nil
}
