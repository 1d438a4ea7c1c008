"""EM, starting values, standard errors, leaf splitting and evaluation."""
