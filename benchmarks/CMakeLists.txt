gpuspan_library(comparison SOURCES comparison.cpp USES gpuspan_test_process nlohmann_json::nlohmann_json)

add_executable(gpuspan-benchmark-report report.cpp)
target_link_libraries(gpuspan-benchmark-report PRIVATE gpuspan_comparison)
target_compile_definitions(gpuspan-benchmark-report PRIVATE GPUSPAN_PEER_HTA="${CMAKE_CURRENT_SOURCE_DIR}/peer_hta.py")

if(GPUSPAN_HAS_CUDA)
  add_executable(gpuspan-benchmark-gpu gpu.cpp)
  target_link_libraries(gpuspan-benchmark-gpu PRIVATE gpuspan_comparison CUDA::cudart CUDA::cublas)
endif()

find_library(PARASAIL_LIBRARY parasail)
find_library(SCALAPACK_LIBRARY NAMES scalapack-openmpi scalapack)
find_path(SEQAN_INCLUDE_DIR seqan/align_parallel.h)
if(NOT (PARASAIL_LIBRARY AND SCALAPACK_LIBRARY AND SEQAN_INCLUDE_DIR AND GPUSPAN_HAS_MPI))
  message(STATUS "No CPU benchmarks: they need parasail, SeqAn 2, ScaLAPACK and MPI")
  return()
endif()

add_executable(gpuspan-benchmark cpu.cpp peer_parasail.cpp peer_plain_adfa.cpp peer_seqan.cpp)
target_link_libraries(gpuspan-benchmark PRIVATE gpuspan_comparison gpuspan_suite ${PARASAIL_LIBRARY})
target_compile_definitions(gpuspan-benchmark PRIVATE GPUSPAN_MPIEXEC="${MPIEXEC_EXECUTABLE}")
target_include_directories(gpuspan-benchmark SYSTEM PRIVATE ${SEQAN_INCLUDE_DIR})
# Peers that have no run-time dispatch are compiled for this very CPU. SeqAn 2 predates C++20.
set_source_files_properties(peer_plain_adfa.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-mprefer-vector-width=512")
set_source_files_properties(peer_seqan.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-std=c++17;-w")

add_executable(gpuspan-peer-pdgemm peer_pdgemm.cpp)
target_link_libraries(gpuspan-peer-pdgemm PRIVATE gpuspan_comparison ${SCALAPACK_LIBRARY} MPI::MPI_C)
add_dependencies(gpuspan-benchmark gpuspan-peer-pdgemm)
