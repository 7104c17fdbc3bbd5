"""The Python behind ./ladder. It needs only the standard library, and runs the rest."""
