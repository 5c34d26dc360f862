gpuspan_library(report
  SOURCES bench_document.cpp trace_charts.cpp trace_document.cpp render.cpp
  USES gpuspan_diagnose nlohmann_json::nlohmann_json)
