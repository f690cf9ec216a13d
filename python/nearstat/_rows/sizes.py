"""How many rows a step needs, or looks at where more would change next to nothing."""

# Enough to tell a share to within a few percent, or the typical size of something.
FEW_ROWS = 1000
# Enough to fit a few dozen parameters, or to compare two risks.
SOME_ROWS = 5000
# Enough for a mean whose noise must be small beside that of the final result.
MANY_ROWS = 20_000
# NumPy cannot be interrupted, and its temporary tables take memory, so long ones go in pieces.
ROWS_AT_ONCE = 2**16
# Fewer rows than this for each parameter do not support a fit.
ROWS_PER_PARAMETER = 10
