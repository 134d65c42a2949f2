"""``python -m fechner`` is the command."""

from fechner.cli import main

main()
