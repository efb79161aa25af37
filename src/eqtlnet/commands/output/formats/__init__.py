"""Which files each format of ``export`` has, and which rows go into them; one module per format.

A format yields its tables in chunks, so that no long table is held whole. The other programs'
columns, and the writing of files, are in `eqtlnet.io.export`.
"""
