"""The only code that trains models or writes segments."""
