module example.com/host

go 1.26.0

require (
	example.com/library v0.0.0
	github.com/modelcontextprotocol/go-sdk v1.9.1
)

replace example.com/library => ../library
