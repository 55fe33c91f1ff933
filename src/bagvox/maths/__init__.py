"""The mathematics of the systems: mixtures, bootstrap draws and back ends. Arrays go in and arrays come out."""
