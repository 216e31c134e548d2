// The versions that every protocol freezes. The release, ESTIMAND_VERSION, comes from the build.
#pragma once

enum {
    STREAM_VERSION = 1,   // the map from seeds to points, which never changes within a version
    NUMERICS_VERSION = 2, // arithmetic and chunk bounds: incremented when any bit may change
};
