// Package settings knows every broker and topic setting: its name, type, default, valid values and meaning, each
// stated once in a table. [Load] turns a file, variables and flags into a [Broker]; [Broker.Topic] lays a topic's
// overrides over the broker's defaults. The same tables answer DescribeConfigs and write docs/settings.md.
package settings
