gpuspan_library(diagnose
  SOURCES bottleneck.cpp breakdown.cpp findings.cpp fixes.cpp idle_gaps.cpp kernels.cpp places.cpp time_split.cpp
    traffic.cpp
  USES gpuspan_replay)
