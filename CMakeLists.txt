cmake_minimum_required(VERSION 3.25)
project(gpuspan VERSION 0.1.0 LANGUAGES C CXX)

option(GPUSPAN_CUDA "Build the CUDA back ends if nvcc is found" ON)
option(GPUSPAN_MPI "Build for many ranks if MPI is found" ON)
option(GPUSPAN_TESTS "Build the tests" OFF)
option(GPUSPAN_BENCHMARKS "Build the benchmarks against peers" OFF)
option(GPUSPAN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GPUSPAN_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

foreach(component base trace decompose replay diagnose report record suite cli)
  add_subdirectory(src/${component})
endforeach()

if(GPUSPAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GPUSPAN_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
