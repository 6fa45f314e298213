"""The `lagwise` command. Its modules import the library only once a command runs."""

from lagwise.cli.app import main

__all__ = ["main"]
