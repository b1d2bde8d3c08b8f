"""Match (Kel et al. 2003): scanning sequences with a library of matrices."""
