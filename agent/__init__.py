"""Everything that touches the outside: settings, sources, sinks, pages and commands."""
