#include "report/saved_result.hpp"

#include <fstream>

namespace gpuspan::report {
namespace {

using nlohmann::json;

constexpr int deepest_nesting = 32;
constexpr size_t most_values = 1'000'000;

struct NotAResult : std::exception {};

}  // namespace

std::optional<json> read_saved_result(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  size_t values = 0;
  const auto give_up_early = [&](int depth, json::parse_event_t event, const json& parsed) {
    const bool is_trace = (depth == 0 && event == json::parse_event_t::array_start) ||
                          (depth == 1 && event == json::parse_event_t::key && parsed == "traceEvents");
    if (is_trace || depth > deepest_nesting || ++values > most_values) throw NotAResult();
    return true;
  };
  try {
    json result = json::parse(file, give_up_early, false);
    if (result.contains("schema")) return result;
    return std::nullopt;
  } catch (const NotAResult&) {
    return std::nullopt;
  }
}

}  // namespace gpuspan::report
