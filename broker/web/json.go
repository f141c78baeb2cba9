package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

const maxBodyBytes = 8 << 20

type errorBody struct {
	Error string `json:"error"`
}

// WriteJSON replies with a value.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		WriteError(w, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // fails only if the caller has gone
}

// WriteError replies with {"error": "..."}.
func WriteError(w http.ResponseWriter, status int, err error) {
	WriteJSON(w, status, errorBody{err.Error()})
}

// ReadJSON decodes a body of one JSON value of bounded size, and refuses unknown
// fields. An empty body leaves value as it is. The error is fit for the caller's eyes.
func ReadJSON(r *http.Request, value any) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the body: %w", err)
	case len(body) > maxBodyBytes:
		return fmt.Errorf("the body is over %d MiB", maxBodyBytes>>20)
	case len(bytes.TrimSpace(body)) == 0:
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(value); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return fmt.Errorf("the field %q cannot be this %s", wrong.Field, wrong.Value)
		}
		return fmt.Errorf("the body is not the JSON that this route takes: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("the body goes on after its JSON value")
	}
	return nil
}
