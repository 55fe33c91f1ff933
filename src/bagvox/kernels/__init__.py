"""The compiled loops, called kernels. One is kept only while benchmarks/ shows it 1.5 times as fast as plain NumPy.

The tools for writing a kernel are `calling`, `helpers`, `lanes` and `panels`. Behind them, `compiling` makes the
machine code and `caching` keeps it. Every other module holds the kernels of one subject, behind ordinary functions
that make the arrays in which the kernels work.
"""
