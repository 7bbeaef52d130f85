// Package settings knows every broker and topic setting: its name, type, default, valid values and meaning, each
// stated once in a table. [Load] turns a file, variables and flags into a [Broker]; [Broker.At] lays the changes
// made at run time over that, and [Broker.Topic] a topic's own over both.
// The same tables answer DescribeConfigs and write docs/settings.md.
package settings
