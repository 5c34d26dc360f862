gpuspan_library(diagnose SOURCES bottleneck.cpp time_split.cpp USES gpuspan_replay)
