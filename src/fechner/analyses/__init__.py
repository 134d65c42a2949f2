"""The analyses. Each is a package that offers a function of its own name."""

COMMANDS = {
    "decode": "Decode conditions by region or searchlight, with permutation tests.",
}
"""Every analysis and its line of help, kept here so that listing them imports none."""
