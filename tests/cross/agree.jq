# Returns whether two results, read with --slurp, are equal except for digests and rounding error.
def is_close: all(type == "number") and (.[0] - .[1] | fabs) <= 1e-9 * (.[0] | fabs);

length == 2 and (map(del(.digest) | [.. | scalars]) | transpose | all(.[0] == .[1] or is_close))
