"""The always-on agent: its loop, its stored state and its outboxes."""
