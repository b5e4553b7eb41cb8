"""The `bayesnb` command. Only a command that runs imports pandas and the rest, so that `--help` is instant."""

from bayesnb.cli.app import main

__all__ = ["main"]
