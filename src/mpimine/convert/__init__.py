"""Turn any input into the HDF5 layout that reads fastest."""
