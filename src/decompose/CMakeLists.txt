gpuspan_library(decompose SOURCES mm_plan.cpp nw_plan.cpp USES gpuspan_base)
