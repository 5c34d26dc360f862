#pragma once

#include "report/document.hpp"
#include "trace/trace.hpp"

namespace gpuspan::report {

/// What `gpuspan report` says about one job, which the user knows as `name`.
Document trace_document(const std::string& name, const trace::Trace& trace);

/// Several jobs side by side. Its data holds all of theirs, under `jobs`.
Document jobs_document(const std::vector<Document>& jobs);

}  // namespace gpuspan::report
