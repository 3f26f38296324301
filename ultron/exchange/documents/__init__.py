"""Documents that ULTRON follows: instruction files, rules, decision records and team memory."""
