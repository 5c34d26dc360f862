gpuspan_library(replay SOURCES message_matching.cpp USES gpuspan_trace)
