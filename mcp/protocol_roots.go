package mcp

// A Root is a folder or file that a client lets servers work in.
type Root struct {
	Meta `json:"_meta,omitempty"`
	Name string `json:"name,omitempty"`
	// URI begins with file://.
	URI string `json:"uri"`
}

// ListRootsParams are the params of roots/list.
type ListRootsParams struct {
	Meta `json:"_meta,omitempty"`
}

// A ListRootsResult holds all of a client's roots.
type ListRootsResult struct {
	Meta  `json:"_meta,omitempty"`
	Roots []*Root `json:"roots"`
}

// RootsListChangedParams announce a change to a client's roots.
type RootsListChangedParams struct {
	Meta `json:"_meta,omitempty"`
}
