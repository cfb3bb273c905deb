"""Feature files: writing them so that a stopped run can go on, and reading them."""
