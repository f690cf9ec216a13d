"""Values that no formula gives. `scripts/bench.sh simulate` computes them again."""

# The variance of the median of `serial.is_serial`'s block sums on independent rows, over that of
# the mean of as many independent signs. Overlapping differences and the median both add to it.
MEDIAN_OF_SIGNS = 1.9
# Neighbours share their noise. So a mean of the rows' terms varies this many times as much as the
# terms' own noise implies.
SHARED_IN_INFORMATION = 1.7
SHARED_IN_DIVERGENCE = 1.3
SHARED_IN_DIMENSION = 1.6
# The bias that may be left, as a share of what the neighbours added to the fitted model. It is no
# less than the least tenth at which 93% of the intervals cover on the calibration benchmark's laws.
LEFT_IN_ENTROPY = 0.7
LEFT_IN_INFORMATION = 0.7
