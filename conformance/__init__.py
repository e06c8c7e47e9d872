"""The contract that every adapter meets."""
