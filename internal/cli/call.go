package cli

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/internal/cli/arguments"
	"github.com/belay-mcp/belay/internal/cli/suggest"
	"github.com/belay-mcp/belay/internal/hostconfig"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/tasks"
)

// largestInput is the SDK's own limit for one message.
const largestInput = mcp.DefaultMaxEventSize

func (a *app) callCommand() *cobra.Command {
	var detach, unchecked bool
	cmd := &cobra.Command{
		Use:   "call TARGET TOOL [name=value | name:=JSON | -]...",
		Short: "Call a tool",
		Long: `Call a tool and print its result.

In name=value the tool's schema decides the value's type. A repeated name adds to
an array, and a dot leads into an object. name:=JSON gives a value as it is.

A JSON object on standard input holds the arguments if there are no others, or if
one of them is "-".`,
		Example: `  belay call https://example.com/mcp add a=1 b=2
  belay call files read_multiple_files paths=a.txt paths=b.txt
  belay call search 'filter:={"open":true}' -- ./server
  echo '{"a":1,"b":2}' | belay call --json add -- ./server`,
		RunE: a.run(func(ctx context.Context, cmd *cobra.Command, args []string) error {
			t, words, err := a.target(ctx, cmd, args)
			if err != nil {
				return err
			}
			if len(words) == 0 {
				return failf(exitUsage, `no tool given; "belay list" shows them`)
			}
			return a.withSession(ctx, t, func(session *mcp.ClientSession) error {
				var schema arguments.Schema
				if !unchecked {
					if schema, err = toolSchema(ctx, session, words[0]); err != nil {
						return err
					}
				}
				input, err := a.arguments(ctx, words[0], schema, words[1:])
				if err != nil {
					return err
				}
				return a.call(a.showProgress(ctx), session, &mcp.CallToolParams{Name: words[0], Arguments: input}, detach)
			})
		}),
	}
	a.contentFlags(cmd)
	cmd.Flags().BoolVar(&detach, "detach", false, "if the call becomes a task, print its id and do not wait")
	cmd.Flags().BoolVar(&unchecked, "unchecked", false, "do not look the tool up; every name=value is then a string")
	cmd.ValidArgsFunction = a.completeCall
	return cmd
}

func toolSchema(ctx context.Context, session *mcp.ClientSession, name string) (arguments.Schema, error) {
	tools, err := collect(session.Tools(ctx, nil))
	if err != nil {
		return arguments.Schema{}, err
	}
	var names []string
	for _, tool := range tools {
		if tool.Name == name {
			return arguments.NewSchema(tool.InputSchema), nil
		}
		names = append(names, tool.Name)
	}
	return arguments.Schema{}, withCode(exitUsage, suggest.Unknown("tool", name, names))
}

// arguments returns those of a tool or prompt, from words and standard input.
func (a *app) arguments(ctx context.Context, name string, schema arguments.Schema, words []string) (map[string]any, error) {
	var base map[string]any
	if slices.Contains(words, "-") || len(words) == 0 && a.Piped() && schema.Expects() {
		var err error
		if base, err = a.readArguments(ctx); err != nil {
			return nil, failf(exitUsage, "standard input: %w", err)
		}
	}
	object, err := schema.Object(base, slices.DeleteFunc(words, func(word string) bool { return word == "-" }))
	if err != nil {
		return nil, failf(exitUsage, "%w\n  %s(%s)", err, name, schema.Signature())
	}
	return object, nil
}

func (a *app) readArguments(ctx context.Context) (map[string]any, error) {
	hint := time.AfterFunc(2*time.Second, func() { a.notef("Waiting for arguments as JSON on standard input.") })
	defer hint.Stop()
	data, err := a.ReadAll(ctx, largestInput)
	if err == nil {
		data, err = hostconfig.Text(data)
	}
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	value, err := arguments.Decode(string(data))
	object, ok := value.(map[string]any)
	if err == nil && !ok {
		err = errors.New("the arguments must be a JSON object")
	}
	return object, err
}

func (a *app) call(ctx context.Context, session *mcp.ClientSession, params *mcp.CallToolParams, detach bool) error {
	task, err := tasks.Start(ctx, session, params)
	switch {
	case err != nil:
		return err
	case task.ID == "":
		if detach {
			a.notef("The server answered at once, with no task.")
		}
		return a.showToolResult(task.Result)
	case detach && a.json:
		return withCode(exitLocal, a.Out.JSON(taskJSON(task)))
	case detach:
		a.Out.Printf("%s\n", task.ID)
		return nil
	}
	a.notef("Waiting for task %s", task.ID)
	err = a.waitForTask(ctx, session, task.ID)
	if err != nil && ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		if err := tasks.Cancel(ctx, session, task.ID); err != nil {
			a.Err.Printf("Task %s may still be running: %v\n", task.ID, err)
		}
	}
	return err
}
