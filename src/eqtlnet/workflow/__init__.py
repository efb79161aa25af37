"""What the commands share, between the files and the numerical packages.

`scanning` takes the inputs of `map` and `interact` as far as groups that are ready to fit, and
`reopening` opens a finished scan for the later steps.
"""
