"""The command line. Modules here import heavy libraries only inside a command, so `--help` is quick."""
