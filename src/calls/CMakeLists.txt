gpuspan_library(calls SOURCES gpu_calls.cpp)
