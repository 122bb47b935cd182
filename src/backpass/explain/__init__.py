"""Every number of a pass, and the diagnosis of someone else's."""
