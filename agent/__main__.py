"""`python -m steadywatch.agent` is the `steadywatch` command."""

from steadywatch.agent.cli.app import main

if __name__ == "__main__":
    main()
