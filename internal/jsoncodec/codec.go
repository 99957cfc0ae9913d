// Package jsoncodec converts users' Go values to and from JSON.
package jsoncodec

import "github.com/segmentio/encoding/json"

// Unmarshal is json.Unmarshal with keys matched by exact case.
func Unmarshal(data []byte, v any) error {
	_, err := json.Parse(data, v, json.DontMatchCaseInsensitiveStructFields)
	return err
}

// UnmarshalExact is [Unmarshal] that stores a number in an any as a json.Number.
func UnmarshalExact(data []byte, v any) error {
	_, err := json.Parse(data, v, json.DontMatchCaseInsensitiveStructFields|json.UseNumber)
	return err
}

// Append appends the JSON for v, without escaping HTML.
func Append(dst []byte, v any) ([]byte, error) {
	return json.Append(dst, v, json.SortMapKeys)
}
