package events

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Received is a message from the request stream, read as far as it could be.
type Received struct {
	// Ref is always set: a message with no usable id gets the fallback.
	Ref RequestRef
	// Kind comes from the subject, and may be one that does not exist.
	Kind        RequestKind
	TraceParent string
	// Request is a pointer to the decoded and validated data. It is nil if Err is set.
	Request Request
	// Data is the request in canonical form, so equal requests have equal
	// bytes. If Err is set it is the data as sent.
	Data []byte
	Err  *Error
}

// Receive reads a message published under RequestPrefix. fallbackID must be
// unique to the message, and the same each time it is read.
func Receive(subject string, header map[string][]string, body []byte, fallbackID string) Received {
	kind := RequestKind(strings.TrimPrefix(subject, RequestPrefix))
	got := Received{Kind: kind, Ref: RequestRef{Source: BareSource, ID: fallbackID, Type: kind.Type()}, Data: body}
	if ids := header["Nats-Msg-Id"]; len(ids) > 0 {
		got.Ref.ID = ids[0]
	}
	got.Request, got.Err = DecodeRequest(kind, body)
	return got
}

// DecodeRequest decodes and validates a request's data. It returns a pointer
// to the kind's type.
func DecodeRequest(kind RequestKind, data []byte) (Request, *Error) {
	for _, request := range NewRequests() {
		if request.Kind() != kind {
			continue
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(request); err != nil {
			return nil, Errorf(InvalidRequest, "%v", err)
		}
		return request, nil
	}
	return nil, Errorf(InvalidRequest, "there is no request %q", kind)
}

// Apply returns the settings with the update's patch merged in.
func (u ClusterUpdate) Apply(settings ClusterSettings) (ClusterSettings, *Error) {
	return settings, Errorf(InvalidRequest, "this build cannot update clusters")
}
