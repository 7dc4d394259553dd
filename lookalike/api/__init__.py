"""The functions behind the commands. Each takes the index's folder, as `--index` does.

They are grouped by what they need, since a program imports only the groups that it uses.
"""
