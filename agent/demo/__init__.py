"""The simulated plant through the real agent, shown in the terminal."""
