"""The default model once it has grown: more matrices, all fitted to the data by gradient."""
