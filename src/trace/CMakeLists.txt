# The writer stands alone because it is loaded into other people's programs.
gpuspan_library(trace_writer SOURCES file_writer.cpp)
target_include_directories(gpuspan_trace_writer PUBLIC ${xxhash_INCLUDE_DIRS})

gpuspan_library(trace SOURCES clock_alignment.cpp file_reader.cpp USES gpuspan_trace_writer gpuspan_base)
