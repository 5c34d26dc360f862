add_library(gpuspan_record SHARED recorder.cpp regions.cpp)
target_link_libraries(gpuspan_record PRIVATE gpuspan_trace_writer Threads::Threads)
# nodelete: the writer thread and the exit handler must outlive a dlclose.
target_link_options(gpuspan_record PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(gpuspan_record PROPERTIES OUTPUT_NAME gpuspan SOVERSION 0)

if(GPUSPAN_HAS_MPI)
  add_library(gpuspan_record_mpi SHARED mpi_calls.cpp mpi_tracking.cpp)
  target_link_libraries(gpuspan_record_mpi PUBLIC gpuspan_record MPI::MPI_C)
  target_link_options(gpuspan_record_mpi PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(gpuspan_record_mpi PROPERTIES OUTPUT_NAME gpuspan-mpi)
endif()
