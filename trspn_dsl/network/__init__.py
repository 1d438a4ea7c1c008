"""A syntax tree to a checked two-slice network: variables, rules, parameters and rewards."""
