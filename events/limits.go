package events

// The limits of a request.
const (
	// MaxRequestBytes counts the whole message, envelope included.
	MaxRequestBytes = 256 << 10
	// MaxDepth counts the objects and lists of the data, the outermost too.
	MaxDepth = 64
	// MaxNodes is how many nodes one request may name or count.
	MaxNodes = 500

	MaxClusterName = 63
	MaxNodeName    = 253
	// MaxAttribute bounds the bytes of a CloudEvent's id, source and type.
	MaxAttribute = 512
	// MaxSeconds, ten years, bounds every timeout and TTL.
	MaxSeconds = 10 * 365 * 24 * 60 * 60
)

// CheckSize refuses a request of more than MaxRequestBytes.
func CheckSize(bytes int) *Error {
	if bytes > MaxRequestBytes {
		return Errorf(InvalidRequest, "the request has %d bytes, and the limit is 256 KiB (%d bytes)", bytes, MaxRequestBytes)
	}
	return nil
}
